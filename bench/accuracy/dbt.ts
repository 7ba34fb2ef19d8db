// Compiles dbt nodes and gives the statements with which dbt's Postgres adapter would build them.
import { uniq } from "es-toolkit";
import { type Change, type DbtNode, named } from "./project.ts";

export const DATABASE = "dw";

const REF = /\{\{ ref\('(\w+)'\) \}\}/g;
const SOURCE = /\{\{ source\('raw', '(\w+)'\) \}\}/g;
const INCREMENTAL_BLOCK = /\{% if is_incremental\(\) %\}(.*?)\{% endif %\}/gs;

export interface Run {
  nodes: DbtNode[];
  /** The value of the variable run_date: the day after the last day of data. */
  runDate: string;
  fullRefresh?: boolean;
}

const namesIn = (sql: string, pattern: RegExp): string[] =>
  uniq([...sql.matchAll(pattern)].map((match) => `${match[1]}`));
export const refsOf = (node: DbtNode): string[] => namesIn(node.sql, REF);
export const sourcesOf = (node: DbtNode): string[] => namesIn(node.sql, SOURCE);

const relation = (schema: string, name: string): string => `"${DATABASE}"."${schema}"."${name}"`;

/** Renders the Jinja. A ref to one of `inlined` becomes the name of a CTE, and any other ref a table. */
export function render(node: DbtNode, { runDate, fullRefresh }: Run, inlined: string[] = []): string {
  return node.sql
    .replace(INCREMENTAL_BLOCK, fullRefresh ? "" : "$1")
    .replace(REF, (_, name) => (inlined.includes(name) ? `__dbt__cte__${name}` : relation("analytics", name)))
    .replace(SOURCE, (_, name) => relation("raw", name))
    .replaceAll("{{ this }}", relation("analytics", node.name))
    .replaceAll("{{ var('run_date') }}", runDate)
    .trim();
}

/** Renders a node with its ephemeral inputs as CTEs. An ephemeral model may not read another one. */
export function compile(node: DbtNode, run: Run): string {
  const inlined = refsOf(node).filter((name) => named(run.nodes, name).materialized === "ephemeral");
  const sql = render(node, run, inlined);
  if (inlined.length === 0) return sql;
  const ctes = inlined.map((name) => `__dbt__cte__${name} as (\n${render(named(run.nodes, name), run)}\n)`).join(", ");
  return /^with\s/.test(sql) ? `with ${ctes}, ${sql.slice("with ".length)}` : `with ${ctes} ${sql}`;
}

/** The node's file as its author would have written it. */
export function rawCode(node: DbtNode): string {
  const options = [node.materialized === "snapshot" ? "strategy='timestamp'" : `materialized='${node.materialized}'`];
  if ("uniqueKey" in node) options.push(`unique_key=${JSON.stringify(node.uniqueKey).replaceAll('"', "'")}`);
  if ("updatedAt" in node) options.push(`updated_at='${node.updatedAt}'`);
  return `{{ config(${options.join(", ")}) }}\n${node.sql.trim()}`;
}

/** The nodes after a change's deploys. */
export function applyDeploys(nodes: DbtNode[], change: Change, start: string): DbtNode[] {
  const deployed = structuredClone(nodes);
  for (const edit of change.edits) {
    if (edit.kind !== "deploy") continue;
    const node = named(deployed, edit.node);
    if (node.sql.split(edit.from).length !== 2) throw new Error(`${edit.node} must contain "${edit.from}" once`);
    node.sql = node.sql.replace(edit.from, () => edit.to.replaceAll("{start}", start));
  }
  return deployed;
}

function snapshotStatements(table: string, query: string, key: string, updatedAt: string): string {
  const versions = `select s.*, md5(s.${key} || '|' || s.${updatedAt}) as dbt_scd_id, s.${updatedAt} as dbt_updated_at,
    s.${updatedAt} as dbt_valid_from, nullif(s.${updatedAt}, s.${updatedAt}) as dbt_valid_to from (${query}) s`;
  return `create table if not exists ${table} as ${versions} with no data;
    update ${table} t set dbt_valid_to = s.${updatedAt} from (${query}) s
      where s.${key} = t.${key} and t.dbt_valid_to is null and s.${updatedAt} > t.dbt_valid_from;
    insert into ${table} ${versions}
      where not exists (select from ${table} t where t.${key} = s.${key} and t.dbt_valid_to is null)`;
}

function incrementStatements(table: string, query: string, uniqueKey?: string[]): string {
  const key = uniqueKey?.join(", ");
  return `create temporary table increment as ${query};
    ${key ? `delete from ${table} where (${key}) in (select ${key} from increment);` : ""}
    insert into ${table} select * from increment;
    drop table increment`;
}

export function buildStatements(node: DbtNode, run: Run): string {
  const [table, query] = [`analytics.${node.name}`, compile(node, run)];
  const analyze = `analyze ${table}`;
  // An ephemeral model gets a temporary view, which only this session sees, so that its columns can be listed.
  if (node.materialized === "ephemeral") {
    return `drop view if exists pg_temp.${node.name}; create temporary view ${node.name} as ${query}`;
  }
  if (node.materialized === "view") return `drop view if exists ${table} cascade; create view ${table} as ${query}`;
  if (node.materialized === "snapshot") {
    return `${snapshotStatements(table, query, node.uniqueKey, node.updatedAt)}; ${analyze}`;
  }
  if (node.materialized === "incremental" && !run.fullRefresh) {
    return `${incrementStatements(table, query, node.uniqueKey)}; ${analyze}`;
  }
  return `drop table if exists ${table} cascade; create table ${table} as ${query}; ${analyze}`;
}
