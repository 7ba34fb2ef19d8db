import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { scratchFolder, VIGIL } from "../support/vigil.ts";

/** Ways to break a copy of the built daemon, each with the faults that expose it and the invariant that must fail. */
export const MUTANTS = {
  "early-commit": {
    file: "src/events/kafka/consumer.js",
    edit: [/await handOver\(/, "await this.#advance(assigned, partition, Number(lastOffset) + 1);\n$&"],
    faults: ["kill-all-while-ledger-down"],
    caughtBy: "dead letters",
  },
  // A verdict's writes are tried once, as they would be if nothing kept them.
  "no-outbox": {
    file: "handlers/publish-outbox.js",
    edit: [
      /\(keys, context\) => publishDue\(context, keys\)/,
      "(keys, c) => c.outbox.publish(keys).catch(() => c.outbox.discard(c.ledger, keys))",
    ],
    faults: ["gms-401", "gms-401", "gms-500", "gms-500", "gms-401", "gms-500"],
    caughtBy: "one audit for each change",
  },
  "unconditional-writes": {
    file: "src/datahub/proposals.js",
    edit: [/"If-Version-Match"/, '"X-Unheeded"'],
    faults: ["freeze-past-lock", "gms-hangs", "gms-hangs", "foreign-edit-races"],
    caughtBy: "no foreign tag or property changed",
  },
  "no-sweep-after-loss": {
    file: "src/jobs/intake.js",
    edit: [/missedEvents: onMissed/, "missedEvents: async () => {}"],
    faults: ["fall-out-of-retention"],
    // Late enough that the second look at each new memory is over.
    at: 0.7,
    caughtBy: "final verdicts",
  },
};

/** A copy of the build, so that a rebuild cannot change it under a long run. Returns its command's path. */
export function copyOfBuild(mutant) {
  const [root, copy] = [resolve(VIGIL, "../../../.."), scratchFolder()];
  for (const name of ["dist", "package.json"]) cpSync(join(root, name), join(copy, name), { recursive: true });
  symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
  if (mutant) {
    const file = join(copy, "dist", mutant.file);
    const source = readFileSync(file, "utf8");
    if (!mutant.edit[0].test(source)) throw new Error(`${mutant.file} no longer holds ${mutant.edit[0]}`);
    writeFileSync(file, source.replace(...mutant.edit));
  }
  // The command's bundle does not have the mutation, so a mutant runs the modules that it was made from.
  return mutant ? join(copy, "dist/src/cli/all-commands.js") : VIGIL.replace(root, copy);
}
