import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { DATAHUB_CLI, PYTHON_ENV } from "../support/python.ts";
import { available, CACHE_DIR } from "../support/services/prerequisites.ts";
import { scratchFolder } from "../support/vigil.ts";

// A dbt project that real dbt builds on a real Postgres, and that DataHub's own connectors ingest.

const DBT_PYTHON = process.env.VIGIL_TEST_DBT_PYTHON || join(CACHE_DIR, "python-dbt/bin/python");

export const hasDbt = () =>
  available(existsSync(DBT_PYTHON), "dbt", "run .ci/python-environments, or set VIGIL_TEST_DBT_PYTHON");

export const RAW = `create schema raw;
  create table raw.orders (id int, customer_id int, cents int, coupon text, status text, placed_at timestamp);
  create table raw.crm_customers (id int, name text, country text, updated_at timestamp)`;

/** The connector stores most of this SQL in another spelling, such as CAST for `::` and NOT x IS NULL. */
const FILES = {
  "dbt_project.yml": `name: shop
profile: shop
vars: {vat: 0.2}
models: {shop: {+materialized: table}}`,
  "macros/money.sql": "{% macro dollars(cents) %}round(({{ cents }})::numeric / 100, 2){% endmacro %}",
  "seeds/countries.csv": "code,region,currency\nPT,Europe,EUR\n",
  "snapshots/customer_history.sql": `{% snapshot customer_history %}
{{ config(schema='snapshots', unique_key='id', strategy='timestamp', updated_at='updated_at') }}
select id, name, country, updated_at from {{ source('app', 'customers') }}
{% endsnapshot %}`,
  "models/stg_orders.sql": `{{ config(materialized='view') }}
select id as order_id, customer_id, {{ dollars('cents') }} as total, coupon, substr(status, 1, 4) as state,
  placed_at::date as day, placed_at
from {{ source('app', 'orders') }} o where status is not null and status != 'test'`,
  "models/taxed.sql": `{{ config(materialized='ephemeral') }}
select *, total * {{ var('vat') }} as tax from {{ ref('stg_orders') }}`,
  "models/orders.sql": `{{ config(materialized='incremental', unique_key='order_id', on_schema_change='sync_all_columns') }}
select *, now() as built_at from {{ ref('taxed') }}
{% if is_incremental() %} where placed_at > (select max(placed_at) - interval '3 days' from {{ this }}) {% endif %}`,
  "models/customers.sql": `select h.id as customer_id, h.name, c.region
from {{ ref('customer_history') }} h left join {{ ref('countries') }} c on c.code = h.country
where h.dbt_valid_to is null`,
  "models/features.sql": `select customer_id, count(*) as orders, sum(total)::float as spend, max(day) as last_day
from {{ ref('orders') }} group by 1`,
  "models/daily.sql": "select day, count(*) as orders from {{ ref('orders') }} group by 1",
  "models/legacy.sql": `select order_id, '{{ run_started_at }}'::timestamptz as run_at, '{{ invocation_id }}' as run_id,
  {{ dbt.dateadd('day', 1, 'day') }} as next_day, {{ dbt.hash('state') }} as hashed from {{ ref('orders') }}`,
  "models/prices_v1.sql": "select order_id, total as price from {{ ref('orders') }}",
  "models/prices_v2.sql": "select order_id, total + tax as price from {{ ref('orders') }}",
  "models/quotes.sql": "select order_id, price from {{ ref('prices') }}",
  "models/schema.yml": `sources:
  - name: app
    schema: raw
    tables: [{name: orders}, {name: customers, identifier: crm_customers}]
models:
  - name: orders
    columns: [{name: total, description: In dollars}, {name: order_id, data_tests: [unique]}]
  - {name: prices, latest_version: 1, versions: [{v: 1}, {v: 2}]}`,
};

/** `production` and `ci` are the URLs of two databases. */
export function shop(production, ci) {
  const output = (url, schema) => {
    const { hostname: host, port, username: user, pathname } = new URL(url);
    return { type: "postgres", host, port: Number(port), user, password: "", dbname: pathname.slice(1), schema };
  };
  const outputs = { prod: output(production, "analytics"), ci: output(ci, "dbt_ci_pr12") };
  const profiles = JSON.stringify({ shop: { target: "prod", outputs } });
  const run = (program, args) =>
    promisify(execFile)(program, args, { env: { ...PYTHON_ENV, DO_NOT_TRACK: "1" }, maxBuffer: 2 ** 26 }).catch(
      ({ stdout, stderr }) => Promise.reject(new Error(`${stdout}${stderr}`.slice(-3000))),
    );
  return {
    database: outputs.prod.dbname,
    /** A copy of the project. An edit is a file's new text, a part of it and its replacement, or null to delete it. */
    checkout(edits = {}) {
      const folder = scratchFolder();
      for (const [path, edit] of Object.entries({ ...FILES, "profiles.yml": profiles, ...edits })) {
        if (edit === null) continue;
        const text = Array.isArray(edit) ? FILES[path].replace(...edit) : edit;
        if (Array.isArray(edit) && text === FILES[path]) throw new Error(`${path} lacks ${edit[0]}`);
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), text);
      }
      return folder;
    },
    /** Each command is a checkout and dbt's arguments. */
    dbt(...commands) {
      const lists = commands.map(([folder, line]) => [
        ...line.split(" "),
        ...["--project-dir", folder, "--profiles-dir", folder],
      ]);
      return run(DBT_PYTHON, [join(import.meta.dirname, "run_dbt.py"), JSON.stringify(lists)]);
    },
    /** Runs the Postgres and dbt connectors, and gives the file with all that they wrote. */
    async ingest(folder) {
      const { host, port, user, dbname } = outputs.prod;
      const artifacts = { manifest_path: manifestOf(folder), catalog_path: join(folder, "target/catalog.json") };
      const sources = {
        postgres: { host_port: `${host}:${port}`, database: dbname, username: user },
        dbt: { ...artifacts, target_platform: "postgres", platform_instance: "Core", write_semantics: "OVERRIDE" },
      };
      const written = await Promise.all(
        Object.entries(sources).map(async ([type, config]) => {
          const [recipe, filename] = [join(folder, `${type}.yml`), join(folder, `${type}.json`)];
          writeFileSync(
            recipe,
            JSON.stringify({ source: { type, config }, sink: { type: "file", config: { filename } } }),
          );
          await run(DATAHUB_CLI, ["ingest", "-c", recipe]);
          return JSON.parse(readFileSync(filename, "utf8"));
        }),
      );
      writeFileSync(join(folder, "ingested.json"), JSON.stringify(written.flat()));
      return join(folder, "ingested.json");
    },
  };
}

export const manifestOf = (folder) => join(folder, "target/manifest.json");
