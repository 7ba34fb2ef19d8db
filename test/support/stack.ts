import pg from "pg";
import { afterAll, beforeAll } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, schema, shown, table } from "./catalog.ts";
import { startPostgres } from "./services/postgres.ts";
import { eventually, quiet, spawnDaemon } from "./vigil.ts";

export const SHOP = { id: "INT", quantity: "INT", status: "VARCHAR(50)" };

/** A sandbox, Postgres and the built daemon, shared by the tests of one file. */
export function useStack({ sandbox: options = {}, settings = {} } = {}) {
  let tables = 0;
  const stack = {
    /** Starts the daemon again, on the same ledger or on an empty one. */
    async start({ emptyLedger = false } = {}) {
      if (emptyLedger) stack.ledger = await stack.postgres.freshDatabase();
      const base = { datahub: { server: stack.gms.url, token: options.token }, postgres: { url: stack.ledger } };
      stack.daemon = await spawnDaemon({ ...base, ...settings });
    },
    call: (name, input = {}) => stack.daemon.call(name, input),
    quiet: () => quiet(stack.call),
    /** Recording queues a delayed look at each memory's lineage. This waits for that too, which `quiet` does not. */
    async settled() {
      const ledger = new pg.Client(stack.ledger);
      await ledger.connect();
      const retraces = () => ledger.query("select from vigil.due_work where handler = 'retrace-lineage'");
      await eventually(async () => (await retraces()).rowCount === 0).finally(() => ledger.end());
      await stack.quiet();
    },
    write: (urn, aspect, value, actor) => stack.gms.ingest([entry(urn, aspect, value)], actor),
    shown: (urn) => shown(stack.gms, urn),
    becomes: (urn, status) => eventually(() => stack.shown(urn).status === status && stack.shown(urn)),
    /** A table that no other test uses. */
    table(columns = SHOP) {
      const urn = table(`shop.t${++tables}`);
      stack.write(urn, "schemaMetadata", schema(columns));
      return urn;
    },
    record: async (text, ...dependsOn) => (await stack.call("record", { title: "A lesson", text, dependsOn })).urn,
    audits: (urn) =>
      stack.gms
        .urns("document")
        .filter((each) => each.includes("vigil-audit"))
        .map(stack.gms.entity)
        .filter(({ documentInfo }) => documentInfo.relatedDocuments.some(({ document }) => document === urn)),
  };
  beforeAll(async () => {
    [stack.gms, stack.postgres] = await Promise.all([startSandbox(options), startPostgres()]);
    await stack.start({ emptyLedger: true });
  });
  afterAll(async () => {
    await stack.daemon?.stop();
    await Promise.all([stack.gms?.close(), stack.postgres?.stop()]);
  });
  return stack;
}
