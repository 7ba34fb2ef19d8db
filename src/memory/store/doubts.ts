import type { Sql } from "../../ledger/ledger.ts";

/** An open incident, as it bears on one entity at or below its culprit. */
export interface Doubt {
  incident: string;
  culprit: string;
  summary: string;
  time: number;
}

export async function loadDoubts(sql: Sql, entities: string[]): Promise<Map<string, Doubt[]>> {
  const query =
    "select entity, json_agg(body order by incident) as doubts from doubts where entity = any ($1) group by entity";
  return new Map(
    (await sql.query<{ entity: string; doubts: Doubt[] }>(query, [entities])).map((row) => [row.entity, row.doubts]),
  );
}

/** Returns the entities that did not have this doubt already. */
export async function insertDoubt(sql: Sql, doubt: Doubt, entities: string[]): Promise<string[]> {
  const rows = await sql.query<{ entity: string }>(
    `insert into doubts select distinct entity, $1, $3::jsonb from unnest($2::text[]) entity
     on conflict do nothing returning entity`,
    [doubt.incident, entities, JSON.stringify(doubt)],
  );
  return rows.map(({ entity }) => entity);
}

/** Returns the entities that had it. */
export async function deleteDoubt(sql: Sql, incident: string): Promise<string[]> {
  const rows = await sql.query<{ entity: string }>("delete from doubts where incident = $1 returning entity", [
    incident,
  ]);
  return rows.map(({ entity }) => entity);
}

export async function hasDoubtFrom(sql: Sql, incidents: string[]): Promise<boolean> {
  return (await sql.query("select from doubts where incident = any ($1) limit 1", [incidents])).length > 0;
}
