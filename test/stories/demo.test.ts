import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { CLEAN_ENV, eventually, scratchFolder, VIGIL, vigil } from "../support/vigil.ts";

describe("vigil demo", { timeout: 180_000 }, () => {
  it("prints the contract's JSON, whatever is configured around it, and leaves nothing behind", async () => {
    const [cwd, temporary] = [scratchFolder(), scratchFolder()];
    writeFileSync(join(cwd, "vigil.yml"), "misspelt: true");
    const env = { TMPDIR: temporary, TZ: "Pacific/Kiritimati", VIGIL_CONFIG: "missing.yml", DATAHUB_GMS_URL: "none" };
    const { code, stdout, stderr } = await vigil(["demo", "--json"], { cwd, env });
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    const { memories, diagnoses } = JSON.parse(stdout);
    expect(memories.map(({ status }) => status)).toEqual(["EXPIRED", "SUSPECT", "VALID", "VALID", "VALID"]);
    expect(diagnoses).toMatchObject([
      { verdict: "real_world_anomaly", culpritUrn: null, lagDays: null },
      { verdict: "pipeline_failure", culpritUrn: expect.stringContaining("staging_trips"), lagDays: 3 },
    ]);
    expect([readdirSync(cwd), readdirSync(temporary)]).toEqual([["vigil.yml"], []]);
  });

  it("removes its folder when it is interrupted", async () => {
    const temporary = scratchFolder();
    const child = spawn(process.execPath, [VIGIL, "demo"], { env: { ...CLEAN_ENV, TMPDIR: temporary } });
    await eventually(() => readdirSync(join(temporary, readdirSync(temporary)[0])).includes("taxi.db"), 90_000);
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([130, null]);
    expect(readdirSync(temporary)).toEqual([]);
  });
});
