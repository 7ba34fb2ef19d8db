import type { Sql } from "../../ledger/ledger.ts";

/** The models, tables and dashboards that `watch` was given, and that still have guards. */
export async function watchedSubjects(sql: Sql): Promise<string[]> {
  const query = "select distinct json_array_elements_text(body -> 'watchedFor') as urn from guards order by 1";
  return (await sql.query<{ urn: string }>(query)).map(({ urn }) => urn);
}
