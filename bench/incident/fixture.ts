import { randomUUID } from "node:crypto";
import { range } from "es-toolkit";
import { dateOf } from "../../src/base/dates.ts";
import type { Pipeline } from "../../src/demo/pipeline.ts";
import type { spawnDaemon } from "../../test/support/vigil.ts";
import type { Estate } from "../support/estate.ts";
import { YESTERDAY } from "../support/incidents.ts";

export interface Fixture {
  estate: Estate;
  daemon: Awaited<ReturnType<typeof spawnDaemon>>;
  /** The daemon's settings. */
  settings: object;
  /** Pipelines whose staging table has an open incident. Each can be accepted once. */
  blamed: Pipeline[];
  /** Pipelines that Vigil has not looked at. */
  spare: Pipeline[];
}

/** The last 30 days. */
export const DAYS = { from: dateOf(YESTERDAY - 29), to: dateOf(YESTERDAY) };

/** Adds dead letters whose work no handler takes, so that retrying them starts nothing. Returns their ids. */
export async function addDeadLetters({ ledger }: Estate, count: number): Promise<string[]> {
  const ids = range(count).map(() => randomUUID().replaceAll("-", ""));
  await ledger.query(
    "insert into dead_letters (id, handler, key, cause) select id, 'retired', id, 'it failed' from unnest($1::text[]) id",
    [ids],
  );
  return ids;
}
