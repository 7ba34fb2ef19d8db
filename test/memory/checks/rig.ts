import { join } from "node:path";
import Database from "libsql";
import { onTestFinished, vi } from "vitest";
import { datasetUrn } from "../../../src/datahub/urn.ts";
import { validate } from "../../../src/events/input.ts";
import { MEMORY_OPERATIONS } from "../../../src/memory/api.ts";
import { shop } from "../../installation/rig.ts";
import { entry, schema } from "../../support/catalog.ts";
import { scratchFolder } from "../../support/vigil.ts";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const [DRIVERS, ORDERS, SALARIES] = ["drivers", "orders", "salaries"].map((name) =>
  datasetUrn("sqlite", `main.${name}`),
);
export const ORDERS_MODEL = datasetUrn("dbt", "fleet.fct_orders");
export const ACTIVE = { sql: "SELECT COUNT(*) FROM drivers WHERE active", expect: 4200, tolerancePercent: 5 };
export const UNIQUE = { sql: "SELECT COUNT(*) - COUNT(DISTINCT order_id) FROM orders", expect: 0 };

export const FLEET = [
  entry(DRIVERS, "schemaMetadata", schema({ id: "INT", active: "INT" })),
  entry(ORDERS, "schemaMetadata", schema({ order_id: "INT" })),
  entry(SALARIES, "schemaMetadata", schema({ amount: "INT" })),
  entry(ORDERS_MODEL, "schemaMetadata", schema({ order_id: "INT" })),
  entry(ORDERS_MODEL, "siblings", { siblings: [ORDERS], primary: true }),
  entry(ORDERS, "siblings", { siblings: [ORDERS_MODEL], primary: false }),
];

/** A SQLite warehouse with 4,187 active drivers and one row for each order. */
export function fleetDatabase() {
  const path = join(scratchFolder(), "fleet.db");
  const run = (sql: string): void => {
    const database = new Database(path, { timeout: 30_000 });
    database.exec(sql);
    database.close();
  };
  run(`CREATE TABLE drivers AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 5000)
      SELECT id, id <= 4187 AS active FROM n;
    CREATE TABLE orders AS SELECT id AS order_id FROM drivers LIMIT 50;
    CREATE TABLE salaries AS SELECT 987654 AS amount`);
  const activate = (count: number): void => run(`UPDATE drivers SET active = id <= ${count}`);
  return { path, run, activate, settings: { platform: "sqlite", url: `sqlite://${path}`, allow_checks: true } };
}

/** Vigil with no daemon on that warehouse, and a clock that the test moves. */
export async function fleet(
  postgres,
  { database = fleetDatabase(), warehouse = {}, more = [], checks = {}, ...options } = {},
) {
  if (!vi.isFakeTimers()) {
    // Just after a scheduled time, so that no test meets the next one by chance.
    const now = Math.ceil(Date.now() / DAY) * DAY + MINUTE;
    vi.useFakeTimers({ toFake: ["Date"], now });
    onTestFinished(() => void vi.useRealTimers());
  }
  const settings = { warehouses: [{ ...database.settings, ...warehouse }, ...more], memories: { checks } };
  const vigil = await shop(postgres, { sandbox: { proposals: FLEET }, settings, ...options });
  const call = async (name, input) => vigil.memories[name](validate(MEMORY_OPERATIONS[name].input, input));

  const queries = [];
  const { read } = vigil.warehouses;
  vi.spyOn(vigil.warehouses, "read").mockImplementation((urn, use) =>
    read(urn, (engine, table) => {
      const query = async (sql, zone) => {
        const sent = { sql };
        queries.push(sent);
        sent.rows = await engine.query(sql, zone);
        return sent.rows;
      };
      return use({ ...engine, query }, table);
    }),
  );
  return {
    ...vigil,
    database,
    call,
    /** What was sent to the warehouses, and what came back. */
    queries,
    record: (more = {}) =>
      call("record", { title: "Drivers", text: "About 4,200 drivers are active.", dependsOn: [DRIVERS], ...more }),
    explain: (urn, reveal = false) => call("explain", { urn, reveal }),
    /** Moves the clock, and runs the checks that are due then. */
    async after(ms: number) {
      vi.setSystemTime(Date.now() + ms);
      await vigil.memories.checks.schedule();
      await vigil.drain();
    },
    /** Every row of the ledger, and everything that Vigil has put in DataHub. */
    async stored() {
      const tables = await vigil.ledger.query("select tablename from pg_tables where schemaname = 'vigil'");
      const rows = await Promise.all(
        tables.map(({ tablename }) => vigil.ledger.query(`select one::text from ${tablename} one`)),
      );
      return JSON.stringify([rows, vigil.gms.urns().map(vigil.gms.entity), await vigil.everything()]);
    },
  };
}
