import type { Sql } from "./ledger.ts";

/** How far an event source without a consumer group has read. */
export interface Position {
  load(): Promise<string | undefined>;
  save(offsetId: string): Promise<void>;
}

export function positionOf(sql: Sql, source: string): Position {
  return {
    load: async () =>
      (await sql.query<{ position: string }>("select position from positions where source = $1", [source]))[0]
        ?.position,
    save: async (position) => {
      await sql.query("insert into positions values ($1, $2) on conflict (source) do update set position = $2", [
        source,
        position,
      ]);
    },
  };
}
