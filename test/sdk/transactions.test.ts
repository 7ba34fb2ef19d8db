import { range } from "es-toolkit";
import { expect, onTestFinished, test, vi } from "vitest";
import { livenessProblems } from "../../src/daemon/health.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, schema, shown, table } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { hasPgBouncer, startPgBouncer } from "../support/services/pgbouncer.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { eventually, spawnDaemon } from "../support/vigil.ts";
import { folderWith, source } from "./rig.ts";

const HANGS = `concurrency: 30, attempts: 1, timeoutMs: 3_600_000,
  run: (_, { ledger }) => ledger.transaction(() => new Promise(() => {}))`;

test.for([
  ["the embedded ledger", () => true, async () => undefined],
  ["Postgres", hasPostgres, () => startPostgres()],
  ["PgBouncer in session mode", hasPgBouncer, () => startPgBouncer("session")],
  ["PgBouncer in transaction mode", hasPgBouncer, () => startPgBouncer("transaction")],
])(
  "on %s, memories are judged while a user's handler hangs in its transactions",
  { timeout: 180_000 },
  async ([, available, start], { skip }) => {
    skip(!available());
    const orders = table("orders");
    const gms = await startSandbox({ proposals: [entry(orders, "schemaMetadata", schema({ id: "INT" }))] });
    const postgres = await start();
    const daemon = await spawnDaemon(
      { datahub: { server: gms.url }, handlers: ["own"], ...(postgres && { postgres: { url: postgres.url } }) },
      { folder: folderWith({ "own/hangs.ts": source("hangs", HANGS) }) },
    );
    onTestFinished(() => daemon.stop("SIGKILL").then(() => Promise.all([gms.close(), postgres?.stop()])));
    gms.ingest(range(100).map((n) => entry(table(`t${n}`), "status", { removed: false })));
    const queue = async () => (await daemon.call("status", {})).queues.find(({ handler }) => handler === "hangs");
    await eventually(async () => (await queue()).active > 30);

    const { urn } = await daemon.call("record", { title: "t", text: "Orders ship daily.", dependsOn: [orders] });
    expect((await daemon.call("recall", { q: "orders" })).memories).toHaveLength(1);
    gms.ingest([entry(orders, "status", { removed: true })]);
    await eventually(() => shown(gms, urn).status === "EXPIRED");
    const letter = await eventually(async () => (await daemon.call("deadLetters", {})).deadLetters[0]);
    expect(letter).toMatchObject({ handler: "hangs", cause: expect.stringContaining("was rolled back") });
  },
);

test("a transaction that stays open fails the liveness check until it ends", async () => {
  const { context } = await idleVigil();
  let commit: () => void;
  const open = context.ledger.transaction(() => new Promise((resolve) => (commit = resolve)));
  await eventually(() => commit);
  expect(livenessProblems(context, {})).toEqual([]);
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 200_000);
  onTestFinished(() => clock.mockRestore());
  expect(livenessProblems(context, {})).toEqual(["a transaction on the ledger is stuck"]);
  commit();
  await open;
  expect(livenessProblems(context, {})).toEqual([]);
});
