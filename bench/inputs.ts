// Long SQL and wide tables through a daemon, at a small and a large size. `impact` times a large manifest.
//   npm run bench -- inputs [--sizes 500,5000] [--only SHAPE] [--profile FOLDER]
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DuckDBInstance } from "@duckdb/node-api";
import { round } from "es-toolkit";
import { startSandbox } from "../src/sandbox/server.ts";
import { deployment, manifest, saved } from "../test/impact/generated.ts";
import { column, derivations, entry, schema, upstreams } from "../test/support/catalog.ts";
import { startPostgres } from "../test/support/services/postgres.ts";
import { quiet, scratchFolder, spawnDaemon, vigil } from "../test/support/vigil.ts";
import { SHAPES, type Shape } from "./inputs/shapes.ts";
import { loadOn, profiling } from "./support/daemon-load.ts";
import { peakMegabytes } from "./support/process-usage.ts";

const { values } = parseArgs({
  options: { sizes: { type: "string", default: "500,5000" }, only: { type: "string" }, profile: { type: "string" } },
});
const sizes = values.sizes.split(",").map(Number);
const AS_OF = "2026-06-30";
const shapes = Object.keys(SHAPES).filter((name) => values.only?.split(",").includes(name) ?? true);

const TYPES = { day: "DATE", kind: "VARCHAR" };
const schemaOf = (columns: string[]): object =>
  schema(Object.fromEntries(columns.map((name) => [name, TYPES[name] ?? "INTEGER"])));

/** A dbt project of three models: a root, the one that has the shape, and a copy of that. All have column lineage, and an ML model reads the last. */
function projectOf(name: string, { inputColumns, columns, sql }: Shape, factor: number) {
  const models = {
    root: { sql: "select * from landing.events", columns: ["day", ...inputColumns] },
    model: { sql: sql("{{ ref('root') }}", factor), columns: ["day", ...columns] },
    copy: { sql: "select * from {{ ref('model') }}", columns: ["day", ...columns] },
  };
  const { entries, tableOf } = deployment(name, models, { platform: "duckdb" });
  const inputs = new Set(inputColumns);
  const copied = columns.filter((one) => inputs.has(one));
  const link = (from: string, to: string): object =>
    entry(to, "upstreamLineage", {
      ...upstreams(from),
      ...derivations(...copied.map((one) => [column(from, one), column(to, one)])),
    });
  const [root, model, copy] = Object.keys(models).map(tableOf);
  const nodeOf = (table: string): string => table.replace("dataPlatform:duckdb", "dataPlatform:dbt");
  const lineage = [
    [root, model],
    [model, copy],
  ].flatMap(([from, to]) => [link(from, nodeOf(to)), link(nodeOf(to), to)]);
  const schemas = Object.entries(models).flatMap(([table, { columns }]) =>
    [tableOf(table), nodeOf(tableOf(table))].map((urn) => entry(urn, "schemaMetadata", schemaOf(columns))),
  );
  const others = entries.filter(({ aspectName }) => aspectName !== "schemaMetadata");
  const feature = `urn:li:mlFeature:(${name},amount)`;
  const mlModel = [
    entry(feature, "mlFeatureProperties", { sources: [copy] }),
    entry(`urn:li:mlModel:(urn:li:dataPlatform:mlflow,${name},PROD)`, "mlModelProperties", { mlFeatures: [feature] }),
  ];
  return { models, root, copy, entries: [...others, ...schemas, ...lineage, ...mlModel] };
}

/** Twenty rows a day, for 100 days. */
async function fill(file: string, { inputColumns, sql }: Shape): Promise<void> {
  const instance = await DuckDBInstance.create(file);
  const connection = await instance.connect();
  const measures = inputColumns.map((name, at) => `CAST(hash(n, ${at}) % 1000 AS INTEGER) AS ${name}`);
  await connection.run(`CREATE SCHEMA marts;
    CREATE TABLE marts.root AS SELECT DATE '${AS_OF}' - CAST(n // 20 AS INTEGER) AS day, ${measures} FROM range(2000) t(n);
    CREATE TABLE marts.model AS ${sql("marts.root", 1)};
    CREATE TABLE marts.copy AS FROM marts.model`);
  connection.closeSync();
  instance.closeSync();
}

// The first case only warms the daemon up.
const cases = [["ctes", 100] as const, ...shapes.flatMap((shape) => sizes.map((size) => [shape, size] as const))].map(
  ([kind, size]) => ({ kind, size, name: `${kind}_${size}`, shape: SHAPES[kind](size) }),
);
const folder = scratchFolder();
for (const { name, shape } of cases) await fill(join(folder, `${name}.duckdb`), shape);
const [gms, postgres] = await Promise.all([
  startSandbox({ proposals: cases.flatMap(({ name, shape }) => projectOf(name, shape, 1).entries) }),
  startPostgres(),
]);
const warehouses = cases.map(({ name }) => ({
  platform: "duckdb",
  platform_instance: name,
  url: `duckdb://${join(folder, `${name}.duckdb`)}`,
}));
const daemon = await spawnDaemon(
  { datahub: { server: gms.url }, postgres: { url: postgres.url }, warehouses },
  { nodeArgs: profiling(values.profile) },
);
const { call, url } = daemon;

/** Each step gives its outcome, so that an input that was refused cannot pass for a fast one. */
function stepsOf(name: string, shape: Shape): Record<string, () => Promise<string>> {
  const { models, root, copy, entries } = projectOf(name, shape, 100);
  const branch = saved(manifest(name, models, { adapter: "duckdb" }));
  const dependencies = [copy, column(copy, "amount"), column(copy, "day")];
  const urns: string[] = [];
  const revalidate = async (edit: object[]): Promise<string> => {
    gms.ingest(edit);
    await call("validate", { urns, apply: true });
    const { memories } = await call("list", { asset: copy });
    return `${memories.filter(({ status }) => status === "SUSPECT").length} suspect`;
  };
  const renamed = schemaOf(["day", ...shape.inputColumns.map((one) => `new_${one}`)]);
  return {
    async record() {
      for (const urn of dependencies)
        urns.push((await call("record", { title: urn.slice(-40), text: "A lesson.", dependsOn: [urn] })).urn);
      return `${urns.length} memories`;
    },
    async diagnose() {
      const { verdict, evidence } = await call("diagnose", { urn: copy, asOf: AS_OF });
      return `${verdict}, ${evidence.filter(({ method }) => method === "recomputation").length} recomputed`;
    },
    async impact() {
      const { stdout, stderr } = await vigil(["impact", branch, "--json", "--url", url]);
      if (!stdout) throw new Error(stderr);
      const { counts } = JSON.parse(stdout);
      return `${counts.suspect} suspect, ${counts.models} model`;
    },
    "edit the SQL": () => revalidate(entries.filter(({ aspectName }) => aspectName === "viewProperties")),
    "rename columns": () => revalidate([entry(root, "schemaMetadata", renamed)]),
    async recall() {
      return `${(await call("recall", { asset: copy })).memories.length} memories`;
    },
  };
}

try {
  const results = [];
  for (const { kind, size, name, shape } of cases) {
    for (const [step, work] of Object.entries(stepsOf(name, shape))) {
      let outcome = "";
      const figures = await loadOn(daemon, async () => {
        outcome = await work();
      });
      if (name !== cases[0].name) results.push({ kind, size, step, outcome, ...figures });
      await quiet(call, 600_000);
    }
  }
  const rows = results
    .filter(({ size }) => size === sizes.at(-1))
    .map(({ kind, step, outcome, ms, cpu, pause }) => {
      const small = results.find((one) => one.kind === kind && one.step === step);
      const times = { "small ms": small.ms, "large ms": ms, ratio: round(ms / small.ms, 1) };
      return { shape: kind, step, ...times, "CPU ms": cpu, "pause ms": pause, outcome };
    });
  console.table(rows);
  console.log(
    `Linear growth gives a ratio of ${sizes.at(-1) / sizes[0]}. Peak memory: ${peakMegabytes(daemon.child.pid as number)} MB`,
  );
} finally {
  await daemon.stop();
  await Promise.all([gms.close(), postgres.stop()]);
}
