import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { entry, schema, upstreams } from "../support/catalog.ts";
import { scratchFolder } from "../support/vigil.ts";

// Manifests, and what the connector writes for them, without dbt. `dbt.test.ts` has the real ones.
// A project is its models by name: each has `sql` and `columns`, and perhaps `compiled` or other fields of a node.

const refsIn = (sql) => [...new Set([...sql.matchAll(/ref\('(\w+)'\)/g)].map((match) => match[1]))];
const compile = (sql, relationOf) => sql.replace(/\{\{ ref\('(\w+)'\) \}\}/g, (_, name) => relationOf(name));

export function manifest(project, models, { adapter = "postgres", database = "ci", macros = {}, quote = '"' } = {}) {
  const relationOf = (name) => [database, "dbt_ci_pr12", name].map((part) => quote + part + quote).join(".");
  const nodes = Object.entries(models).map(([name, { sql, compiled = sql, columns, ...fields }]) => ({
    ...{ unique_id: `model.${project}.${name}`, resource_type: "model", package_name: project, name, alias: name },
    ...{ database, schema: "dbt_ci_pr12", relation_name: relationOf(name), language: "sql" },
    ...{ raw_code: sql, compiled_code: compiled && compile(compiled, relationOf) },
    depends_on: { nodes: refsIn(sql).map((input) => `model.${project}.${input}`), macros: Object.keys(macros) },
    config: { materialized: "table" },
    ...fields,
  }));
  const [on, off] = [true, false].map((wanted) => nodes.filter(({ config }) => (config.enabled ?? true) === wanted));
  const version = "https://schemas.getdbt.com/dbt/manifest/v12.json";
  return {
    metadata: { dbt_schema_version: version, project_name: project, adapter_type: adapter },
    nodes: Object.fromEntries(on.map((node) => [node.unique_id, node])),
    disabled: Object.fromEntries(off.map((node) => [node.unique_id, [node]])),
    macros: Object.fromEntries(Object.entries(macros).map(([id, macro_sql]) => [id, { macro_sql }])),
  };
}

export function deployment(
  project,
  models,
  { platform = "postgres", env = "PROD", instance, upper, runId = "1" } = {},
) {
  const cased = (name) => (upper ? name.toUpperCase() : name);
  const address = (name) => cased(`${project}.marts.${name}`);
  const urnOn = (where, name) => `urn:li:dataset:(urn:li:dataPlatform:${where},${name},${env})`;
  const tableOf = (name) => urnOn(platform, address(name));
  const entries = Object.entries(models).flatMap(([name, { sql, compiled = sql, columns }]) => {
    const [node, table] = [urnOn("dbt", `${instance ? `${instance}.` : ""}${address(name)}`), tableOf(name)];
    const fields = schema(Object.fromEntries(columns.map((column) => [cased(column), "INT"])));
    const customProperties = { dbt_unique_id: `model.${project}.${name}`, materialization: "table" };
    const view = { viewLogic: sql, formattedViewLogic: compile(compiled, address) };
    const instanceUrn = instance && `urn:li:dataPlatformInstance:(urn:li:dataPlatform:dbt,${instance})`;
    return [
      entry(node, "dataPlatformInstance", { platform: "urn:li:dataPlatform:dbt", instance: instanceUrn }),
      entry(node, "datasetProperties", { name, customProperties }, { systemMetadata: { runId } }),
      entry(node, "viewProperties", { materialized: true, viewLanguage: "SQL", ...view }),
      entry(node, "upstreamLineage", upstreams(...refsIn(sql).map(tableOf))),
      entry(node, "siblings", { siblings: [table], primary: true }),
      entry(table, "siblings", { siblings: [node], primary: false }),
      entry(table, "upstreamLineage", upstreams(node)),
      ...[node, table].map((urn) => entry(urn, "schemaMetadata", fields)),
    ];
  });
  return { entries, tableOf };
}

export function saved(content) {
  const file = join(scratchFolder(), "branch.json");
  writeFileSync(file, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  return file;
}
