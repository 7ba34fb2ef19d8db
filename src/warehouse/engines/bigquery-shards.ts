import { maxBy } from "es-toolkit";
import type { Partition } from "../engine.ts";

// A date-sharded table is a table for each day, such as events_20261231. DataHub has one dataset for all of them, and
// calls it `events`, or `events_yyyymmdd` with its legacy setting. Shards with only a date take their dataset's name.

const SHARD = /^(.*\D)?(20\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))$/;

/** It is null for a table that merely starts as a shard does, such as events_20261231_backup. */
export const SHARD_DATE: Partition = {
  name: "_TABLE_SUFFIX",
  type: "DATE",
  value: "SAFE.PARSE_DATE('%y%m%d', _TABLE_SUFFIX)",
};

export interface Shards {
  newest: string;
  /** It includes the century, so that `events_intraday_20261231` and `events_summary` do not match. */
  wildcard: string;
}

/** The shards, among a dataset's tables, that DataHub knows by a name. */
export function shardsNamed(name: string, dataset: string, tables: string[]): Shards | undefined {
  const wanted = name.replace(/_yyyymmdd$/i, "");
  const shards = tables.flatMap((table) => {
    const [, prefix = "", date] = SHARD.exec(table) ?? [];
    return date ? [{ table, prefix, date: Number(date), base: prefix.replace(/_+$/, "") || dataset }] : [];
  });
  const exact = shards.filter(({ base }) => base === wanted);
  const found = exact.length > 0 ? exact : shards.filter(({ base }) => base.toLowerCase() === wanted.toLowerCase());
  const newest = maxBy(found, ({ date }) => date);
  if (!newest || found.some(({ base }) => base !== newest.base)) return undefined;
  return { newest: newest.table, wildcard: `${newest.prefix}20*` };
}
