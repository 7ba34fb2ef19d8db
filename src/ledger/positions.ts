import type { Sql } from "./ledger.ts";

/** Where a source without a consumer group has read up to. */
export interface Position {
  load(): Promise<string | undefined>;
  save(position: string): Promise<void>;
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
