import type { Config } from "../config/schema.ts";
import { DataHub } from "../datahub/client.ts";
import { type Check, check, skipped } from "./check.ts";
import { checkEmbeddings } from "./embedding-check.ts";
import { checkExplanations } from "./explanation-check.ts";
import { checkGms, checkPrivileges, judgeVersion } from "./gms-checks.ts";
import { checkDeletion, checkOwner } from "./ownership-checks.ts";
import { checkServices } from "./service-checks.ts";

export interface DoctorOptions {
  writeTest?: boolean;
  /** Ends the write test early. It still removes what it made. */
  signal?: AbortSignal;
}

/** Runs the checks together, and reports them in a fixed order as they finish. */
export async function runDoctor(config: Config, options: DoctorOptions, report: (check: Check) => void): Promise<void> {
  const datahub = new DataHub(config);
  try {
    const services = [...checkServices(config), checkEmbeddings(config), ...checkExplanations(config)];
    const gms = await checkGms(datahub, config);
    const catalog =
      gms.status === "ok"
        ? [
            check("Version", "check that /config on GMS can be reached", async () =>
              judgeVersion(await datahub.version()),
            ),
            ...checkPrivileges(datahub, config),
            checkDeletion(datahub),
            checkOwner(datahub, config),
          ]
        : [skipped("Privileges", "skipped until the GMS check passes")];
    for (const pending of [gms, ...catalog, ...services]) report(await pending);
    if (!options.writeTest) return;
    if (gms.status !== "ok") return report(skipped("Write test", "skipped until the GMS check passes"));
    await (await import("./write-test.ts")).writeTest(config, datahub, report, options.signal);
  } finally {
    await datahub.close();
  }
}
