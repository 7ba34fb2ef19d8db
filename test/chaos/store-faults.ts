import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { chunk, groupBy, range } from "es-toolkit";
import getPort from "get-port";
import { shownDocument } from "../../src/demo/shown.ts";
import { OWNER_URN } from "../../src/installation/owner.ts";
import { backUp } from "../support/backup.ts";
import { entry } from "../support/catalog.ts";
import { CLEAN_ENV } from "../support/vigil.ts";
import { wipe } from "../support/wipe.ts";
import { waitFor } from "./wait-for.ts";

// Faults that make the ledger and DataHub disagree as a whole. A restore and a wipe each lose things for good, such as
// dead letters or audits. So each adds to `laterPhases`, which run only after the stream has passed every invariant.

const SECOND_INSTALLATION_MS = 90_000;

async function runSecondInstallation({ servers, proxy, setup: { main, folder } }) {
  const config = join(folder, "laptop.json");
  const postgres = { url: await waitFor("a ledger", servers.postgres.freshDatabase) };
  const http = { port: await getPort({ host: "127.0.0.1" }) };
  writeFileSync(config, JSON.stringify({ datahub: { server: `${proxy.url}/laptop` }, postgres, http }));
  const options = { env: CLEAN_ENV, stdio: ["ignore", "ignore", "pipe"], timeout: SECOND_INSTALLATION_MS };
  const child = spawn(process.execPath, [main, "run", "--config", config], options);
  const [output] = await Promise.all([text(child.stderr), once(child, "close")]);
  return output;
}

/** A second installation must stop, name the first, and write to nothing but the owner record. */
const secondInstallation = (harness) =>
  harness.exclusively("replicas", () =>
    harness.exclusively("postgres", async () => {
      const { proxy, violations, ledgerUrl } = harness;
      const rule = proxy.add(
        ({ replica, kind, body }) => replica === "laptop" && kind === "write" && !body.includes(OWNER_URN),
        ({ forward }) => forward(),
      );
      // Other faults can keep it from reaching GMS at all, and then it is started again.
      const output = await waitFor("the second installation", async () => {
        const said = await runSecondInstallation(harness);
        if (!/belongs to|Vigil is running/.test(said)) throw new Error(said);
        return said;
      });
      rule.remove();
      if (output.includes("Vigil is running") || !output.includes(new URL(ledgerUrl).pathname))
        violations.push(`one installation: the second said ${output.slice(-400)}`);
      if (rule.hits > 0) violations.push(`one installation: the second wrote ${rule.hits} times`);
    }),
  );

/** The backup is taken in the stream. A memory is then forgotten and another edited, which the restore must not undo. */
async function restoreOldBackup(harness, random) {
  const { replicas, catalog, gms } = harness;
  const call = (name, input) => waitFor(name, () => replicas.call(name, input));
  const dependsOn = [catalog.addTable()[0].dependency];
  const [secret, edited] = [`Secret ${dependsOn}`, `Edited ${dependsOn}`];
  // A frozen replica would keep one of these requests, and record its text anew after it has been forgotten or edited.
  const recorded = (text) =>
    harness.exclusively("freezing", async () => (await call("record", { title: "A lesson", text, dependsOn })).urn);
  const [forgotten, urn] = [await recorded(secret), await recorded("A draft")];
  await waitFor("two documents", () => [forgotten, urn].map((one) => gms.entity(one).documentInfo));
  const restore = await waitFor("a backup", () => backUp(harness.ledgerUrl));
  // An attempt whose answer was lost has worked all the same.
  await waitFor("forgetting", () =>
    replicas
      .call("forget", { urn: forgotten })
      .catch((error) => /not one of/.test(error.message) || Promise.reject(error)),
  );
  const documentInfo = { ...gms.entity(urn).documentInfo, contents: { text: edited } };
  gms.ingest([entry(urn, "documentInfo", documentInfo)], "urn:li:corpuser:person");
  harness.decisions.push({ forgotten, secret, urn, edited });

  harness.laterPhases.unshift(async () => {
    const { wanted } = replicas;
    // Half of the restores happen under the running replicas, as a database's failover would.
    if (random.next() < 0.5) {
      replicas.wanted = 0;
      await Promise.all(replicas.active.map((one) => replicas.end(one, random.pick(["SIGTERM", "SIGKILL"]))));
    }
    await waitFor("a restore", restore);
    harness.restored = true;
    for (const _ of range(20))
      catalog.change(random.pick(catalog.tables.filter((one) => one.urn !== dependsOn[0])), random.next());
    replicas.wanted = wanted;
    await waitFor("the takeover", async () => {
      await replicas.call("validate", { apply: true });
      const { memories } = await replicas.call("status");
      if (memories.VALID + memories.SUSPECT + memories.EXPIRED < catalog.memories.length)
        throw new Error("still behind");
    });
  });
}

/** Everything is deleted. Once Vigil says so, the catalog is ingested again, a few entities at a time. */
function wipeGms(harness, random) {
  const { gms, replicas, catalog } = harness;
  harness.laterPhases.push(async () => {
    const statuses = new Map(gms.urns("document").map((urn) => [urn, shownDocument(gms, urn).status]));
    harness.wiped = { at: Date.now(), statuses };
    const entities = Object.values(groupBy(wipe(gms), ({ entityUrn }) => entityUrn));
    await waitFor("status to say that DataHub has lost memories", async () => {
      if (!(await replicas.call("status")).warnings.join().includes("has lost")) throw new Error("it has no warning");
    });
    const { dependency, urn } = catalog.memories.find((memory) => statuses.get(memory.urn) === "VALID");
    const { withheld } = await waitFor("recall", () => replicas.call("recall", { asset: dependency }));
    if (!withheld.some((one) => one.urn === urn && one.reason.includes("rebuilt")))
      harness.violations.push(`a wipe changes no verdict: recall does not say why ${urn} is withheld`);
    for (const some of chunk(random.shuffled(entities), 10)) await sleep(200).then(() => gms.ingest(some.flat()));
  });
}

export const STORE_FAULTS = {
  "second-installation": secondInstallation,
  "restore-old-backup": restoreOldBackup,
  "wipe-gms": wipeGms,
};
