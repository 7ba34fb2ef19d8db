import pg from "pg";
import { onTestFinished } from "vitest";
import { dateOf } from "../../src/base/dates.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { entry, owners, schema, upstreams, user } from "../support/catalog.ts";

/** Each node's materialisation and SQL, in build order. `{today}` is the run's date, and `{increment}` dbt's filter. */
const NODES = {
  stg_orders: ["view", "select order_id, placed_at::date as day, customer_id, region, amount, note from raw_orders"],
  dim_customers: ["table", "select customer_id, tier, age from raw_customers"],
  fct_orders: [
    "incremental",
    `select * from (select o.order_id, o.day, o.customer_id, o.region, o.amount, length(o.note) as note_length, c.age
from stg_orders o
left join dim_customers c on c.customer_id = o.customer_id) m {increment}`,
  ],
  recency: [
    "table",
    "select customer_id, date '{today}' - max(day) as idle_days, sum(amount) as spend from fct_orders group by 1",
  ],
  training: [
    "table",
    "select f.order_id, f.day, f.region, f.amount, f.age, r.idle_days, r.spend from fct_orders f left join recency r using (customer_id)",
  ],
};

/** 200 orders on each day, the same whenever they are asked for. */
const ordersBetween = (from, through) => `select d * 1000 + n as order_id,
  timestamp '1970-01-01' + d * interval '1 day' + n * interval '7 minutes' as placed_at, abs(hashint4(d * 1000 + n)) % 900 as customer_id,
  (array['north', 'south', 'east'])[1 + n % 3] as region, (10 + abs(hashint4(d * 977 + n)) % 9000 / 100.0)::float8 as amount, 'n' || n as note
  from generate_series(${from}, ${through}) d, generate_series(1, 180 + abs(hashint4(d)) % 25) n`;

/** A small dbt project on a database of its own, with the catalog that DataHub's connectors would write for it. */
export async function dbtProject(postgres, through: number, days = 80) {
  const url = await postgres.freshDatabase();
  const database = new URL(url).pathname.slice(1);
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  const nodes: Record<string, string[]> = structuredClone(NODES);
  const urn = (name, platform = "postgres") => datasetUrn(platform, `${database}.public.${name}`);
  const model = `urn:li:mlModel:(urn:li:dataPlatform:mlflow,${database},PROD)`;
  const compiled = (name, increment = "") =>
    nodes[name][1].replaceAll("{today}", dateOf(through + 1)).replace("{increment}", increment);

  /** Runs dbt. The incremental table takes the days from `from` on again. */
  async function build({ from = through, except = [] as string[] } = {}) {
    for (const [name, [kind]] of Object.entries(nodes).filter(([name]) => !except.includes(name))) {
      const recent = kind === "incremental" ? `where day >= '${dateOf(from)}'` : "";
      await client.query(
        kind === "view"
          ? `create or replace view ${name} as ${compiled(name)}`
          : `create table if not exists ${name} as select * from (${compiled(name)}) q limit 0;
             delete from ${name} ${recent}; insert into ${name} ${compiled(name, recent)}; analyze ${name}`,
      );
    }
  }

  async function catalog() {
    const listing =
      "select table_name, column_name, data_type from information_schema.columns where table_schema = 'public' order by ordinal_position";
    const { rows } = await client.query(listing);
    const names = [...new Set(rows.map((row) => row.table_name))];
    const tables = names.flatMap((name) => {
      const columns = rows.filter((row) => row.table_name === name).map((row) => [row.column_name, row.data_type]);
      const described = entry(urn(name), "schemaMetadata", schema(Object.fromEntries(columns)));
      if (!nodes[name]) return [described];
      const [[materialization, sql], twin] = [nodes[name], urn(name, "dbt")];
      const increment = `where day > (select max(day) from ${name})`;
      return [
        described,
        entry(urn(name), "upstreamLineage", upstreams(twin)),
        entry(urn(name), "siblings", { siblings: [twin], primary: false }),
        entry(twin, "siblings", { siblings: [urn(name)], primary: true }),
        entry(twin, "ownership", owners(user("analytics"))),
        entry(twin, "datasetProperties", { customProperties: { materialization } }),
        entry(
          twin,
          "upstreamLineage",
          upstreams(
            ...names
              .filter((other) => other !== name && new RegExp(`\\b${other}\\b`).test(sql))
              .map((other) => urn(other)),
          ),
        ),
        entry(twin, "viewProperties", {
          materialized: materialization !== "view",
          viewLanguage: "SQL",
          viewLogic: sql
            .replaceAll("{today}", "{{ var('today') }}")
            .replace(
              "{increment}",
              "{% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}",
            ),
          formattedViewLogic: compiled(name, increment),
        }),
      ];
    });
    return [...tables, entry(model, "mlModelTrainingData", { trainingData: [{ dataset: urn("training") }] })];
  }

  await client.query(`create table raw_orders as ${ordersBetween(through - days + 1, through)};
    create table raw_customers as select n as customer_id, 'tier ' || n % 4 as tier, 20 + n % 50 as age from generate_series(0, 899) n`);
  await build({ from: 0 });
  return {
    model,
    urn,
    nodes,
    build,
    catalog,
    run: (sql) => client.query(sql),
    warehouses: [{ platform: "postgres", url }],
    edit(name, old, replacement) {
      if (!nodes[name][1].includes(old)) throw new Error(`${name} lacks ${old}`);
      nodes[name][1] = nodes[name][1].replace(old, replacement);
    },
    /** Loads the next day's orders. */
    async load() {
      through++;
      await client.query(`insert into raw_orders ${ordersBetween(through, through)}`);
    },
  };
}
