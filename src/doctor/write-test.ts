import { messageOf } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";
import type { DataHub } from "../datahub/client.ts";
import { converge } from "../datahub/converge.ts";
import type { Intent } from "../datahub/intent.ts";
import { type Check, type CheckResult, check, SEE_GMS_LOG, skipped } from "./check.ts";
import { forbiddenTypes } from "./gms-checks.ts";
import { newScratch, type Scratch, scratchProperty } from "./scratch.ts";
import { STEPS } from "./write-steps.ts";
import { WriteTestContext } from "./write-test-context.ts";

/** Deleting what does not exist succeeds if it is allowed, so this can be checked before anything is created. */
async function checkDeletes(datahub: DataHub, { entities }: Scratch): Promise<CheckResult> {
  const types = await forbiddenTypes(Object.values(entities), ({ urn }) => datahub.hardDelete(urn));
  if (types.length === 0) return "the scratch entities can be removed afterwards";
  return {
    status: "fail",
    detail: `GMS forbids deleting ${types.join(", ")}, so nothing was written`,
    fix: datahub.transport.remedyFor("DELETE_ENTITY on them"),
  };
}

async function removeProperty(datahub: DataHub): Promise<CheckResult> {
  const intent: Intent = { urn: scratchProperty().urn, create: "never", aspects: { status: { removed: true } } };
  await converge(datahub, [{ intents: [intent], published: true }]);
  return "soft-deleted, for the next write test to use again";
}

async function cleanUp(datahub: DataHub, { entities }: Scratch): Promise<CheckResult> {
  const urns = Object.values(entities).map(({ urn }) => urn);
  const failures = new Map<string, unknown>();
  for (const urn of urns) await datahub.hardDelete(urn).catch((error: unknown) => failures.set(urn, error));
  const left = await datahub.read(urns, []).catch(() => failures);
  if (left.size === 0) return "every scratch entity is gone";
  const [cause = "they are still there"] = failures.values();
  return {
    status: "fail",
    detail: `could not remove ${[...left.keys()].join(" ")} (${messageOf(cause)})`,
    fix: "run datahub delete --hard --urn on each",
  };
}

/** Uses every API that Vigil relies on, on scratch entities, and removes them whatever happens. */
export async function writeTest(
  config: Config,
  datahub: DataHub,
  report: (check: Check) => void,
  signal: AbortSignal = new AbortController().signal,
): Promise<void> {
  const scratch = newScratch(config.datahub.actor);
  const deletion = await check("Privilege: delete", SEE_GMS_LOG, () => checkDeletes(datahub, scratch));
  report(deletion);
  if (deletion.status !== "ok") return;
  const test = new WriteTestContext(config, datahub, scratch, signal);
  const passed = new Set<string>();
  try {
    for (const { name, after = [], fix, run } of STEPS) {
      const missing = after.find((earlier) => !passed.has(earlier));
      const why = signal.aborted ? "interrupted" : missing && `needs "${missing}"`;
      const result = why ? skipped(name, why) : await check(name, fix, () => run(test));
      if (result.status === "ok") passed.add(name);
      report(result);
    }
  } finally {
    await test.end();
    report(
      await check("Clean-up", `delete the entities named vigil-doctor-${scratch.id}`, () => cleanUp(datahub, scratch)),
    );
    const fix = `run datahub delete --soft --urn ${scratchProperty().urn}`;
    report(await check("Clean-up: property", fix, () => removeProperty(datahub)));
  }
}
