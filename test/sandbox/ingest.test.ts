import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { describe, expect, it, onTestFinished } from "vitest";
import type { Sandbox } from "../../src/sandbox/server.ts";
import { DATAHUB_CLI, hasConnectors, PYTHON_ENV } from "../support/python.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { scratchFolder } from "../support/vigil.ts";
import { rig, table } from "./rig.ts";

const [RAW, ORDERS, SCRATCH] = ["raw_orders", "orders", "scratch"].map((name) => table(`postgres.public.${name}`));
const dbt = (urn: string): string => urn.replace("dataPlatform:postgres", "dataPlatform:dbt");

function saved(name: string, content: object): string {
  const path = join(scratchFolder(), name);
  writeFileSync(path, JSON.stringify(content));
  return path;
}

/** Runs `datahub ingest`, which exits with an error if its source or its sink reports a failure. */
async function ingest(recipe: object): Promise<void> {
  const options = { env: { ...PYTHON_ENV, HOME: scratchFolder() }, maxBuffer: 2 ** 26 };
  await promisify(execFile)(DATAHUB_CLI, ["ingest", "-c", saved("recipe.yml", recipe)], options);
}

async function ingestInto(gms: Sandbox, source: { type: string; config: object }, stateful: boolean): Promise<void> {
  const config = { ...source.config, ...(stateful && { stateful_ingestion: { enabled: true } }) };
  const sink = { type: "datahub-rest", config: { server: gms.url } };
  await ingest({ ...(stateful && { pipeline_name: source.type }), source: { ...source, config }, sink });
  await gms.settle();
  expect(gms.failures).toEqual([]);
}

/** The files that dbt writes for one source and one model, with the fields that DataHub's connector reads. */
function dbtSource(): { type: string; config: object } {
  const [source, model] = ["source.shop.shop.raw_orders", "model.shop.orders"];
  const common = { database: "postgres", schema: "public", description: "", columns: {}, meta: {}, tags: [] };
  const node = (unique_id: string, resource_type: string, name: string): object => {
    return { ...common, unique_id, resource_type, name, package_name: "shop", original_file_path: `${name}.sql` };
  };
  const sql = 'select id, cents / 100.0 as amount from "postgres"."public"."raw_orders"';
  const build = { language: "sql", raw_code: sql, compiled_code: sql, config: { materialized: "table" } };
  const described = (...names: string[]): object => ({
    metadata: { type: "BASE TABLE" },
    columns: Object.fromEntries(names.map((name, index) => [name, { name, index, type: "integer" }])),
  });
  const metadata = { dbt_version: "1.9.0", generated_at: "2026-01-01T00:00:00Z", adapter_type: "postgres" };
  const manifest = {
    metadata: { ...metadata, dbt_schema_version: "https://schemas.getdbt.com/dbt/manifest/v12.json" },
    sources: { [source]: { ...node(source, "source", "raw_orders"), identifier: "raw_orders", config: {} } },
    nodes: { [model]: { ...node(model, "model", "orders"), ...build, depends_on: { nodes: [source] } } },
  };
  const catalog = {
    metadata: { ...metadata, dbt_schema_version: "https://schemas.getdbt.com/dbt/catalog/v1.json" },
    sources: { [source]: described("id", "cents") },
    nodes: { [model]: described("id", "amount") },
  };
  const paths = { manifest_path: saved("manifest.json", manifest), catalog_path: saved("catalog.json", catalog) };
  return { type: "dbt", config: { ...paths, target_platform: "postgres" } };
}

function expectDbtProject(gms: Sandbox): void {
  expect(gms.entity(ORDERS).upstreamLineage).toMatchObject({
    upstreams: [{ dataset: dbt(ORDERS) }],
    fineGrainedLineages: [{ upstreamType: "FIELD_SET" }, { upstreamType: "FIELD_SET" }],
  });
  expect([RAW, ORDERS].map((urn) => gms.entity(urn).siblings.siblings)).toEqual([[dbt(RAW)], [dbt(ORDERS)]]);
}

describe.skipIf(!hasConnectors())("DataHub's own connectors", { timeout: 300_000 }, () => {
  it("write a file from a dbt project that the sandbox loads", async () => {
    const filename = join(scratchFolder(), "dbt.json");
    // Without a server to read from, the connector demands this setting.
    const source = dbtSource();
    await ingest({
      source: { ...source, config: { ...source.config, write_semantics: "OVERRIDE" } },
      sink: { type: "file", config: { filename } },
    });
    const gms = await rig({ load: [filename] });
    expect(gms.loaded.skipped).toEqual({});
    expectDbtProject(gms);
  });

  it.skipIf(!hasPostgres()).each([false, true])("ingest Postgres and dbt, with state: %s", async (stateful) => {
    const [gms, postgres] = await Promise.all([rig({ indexLagMs: 50 }), startPostgres()]);
    const database = new pg.Pool({ connectionString: postgres.url });
    onTestFinished(() => database.end().then(() => postgres.stop()));
    await database.query(`create table raw_orders (id int primary key, cents int); create table scratch (id int);
      create table orders as select id, cents / 100.0 as amount from raw_orders`);
    const config = { host_port: new URL(postgres.url).host, database: "postgres", username: "postgres" };
    await ingestInto(gms, { type: "postgres", config }, stateful);
    await ingestInto(gms, dbtSource(), stateful);
    expectDbtProject(gms);
    expect(gms.entity(SCRATCH).schemaMetadata.fields).toMatchObject([{ fieldPath: "id" }]);
    if (!stateful) return;
    await database.query("drop table scratch");
    await ingestInto(gms, { type: "postgres", config }, stateful);
    expect([ORDERS, SCRATCH].map((urn) => gms.entity(urn).status.removed)).toEqual([false, true]);
  });
});
