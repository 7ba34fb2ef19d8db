import { uniqBy } from "es-toolkit";
import pMap from "p-map";
import { NotFoundError } from "../../base/errors.ts";
import { type Check, checkTable, type Facts } from "../../diagnosis/check.ts";
import type { Table } from "../../diagnosis/lineage/tables.ts";
import { walkUpstream } from "../../diagnosis/lineage/upstream.ts";
import { observe } from "../../diagnosis/observe.ts";
import type { IncidentServices } from "../services.ts";
import { type Guard, learnedBy, openIncidentOf } from "./guard.ts";

/** A guard's table as it is now, with all that the check rested on. */
export interface Present {
  check: Check;
  table: Table;
  facts: Facts;
  now: number;
}

/** The table first, then its inputs. Lineage can name a table that DataHub has no entity for. */
async function tablesAround(services: IncidentServices, urn: string): Promise<[Table, ...Table[]]> {
  const { tables } = await walkUpstream(urn, services, { nearestTables: true }).catch((error: unknown) => {
    if (error instanceof NotFoundError) return { tables: [] };
    throw error;
  });
  const bare: Table = { urn, inputs: [], outside: [], gaps: [], columns: [], key: [], sources: [] };
  return [tables.find((table) => table.urn === urn) ?? bare, ...tables.filter((table) => table.urn !== urn)];
}

/** Checks guards at the real present, probing each table once however many of them read it. */
export async function checkNow(services: IncidentServices, guards: Guard[]): Promise<Present[]> {
  const around = await pMap(guards, ({ tableUrn }) => tablesAround(services, tableUrn), { concurrency: 8 });
  const tables = uniqBy([...around.map(([table]) => table), ...around.flat()], ({ urn }) => urn);
  const learned = new Map(guards.map((guard) => [guard.tableUrn, learnedBy(guard)]));
  const now = Date.now();
  const observations = await observe(tables, { instant: now }, services, learned);
  return guards.map((guard, n) => {
    const table = around[n]?.[0] as Table;
    const judged = (due: Facts["due"]): Present => {
      // Only its own baseline, so that a result does not depend on which guards happen to run together.
      const facts = { observations, due, config: services.config, learned: new Map([[table.urn, learnedBy(guard)]]) };
      return { check: checkTable(table, facts), table, facts, now };
    };
    const present = judged({ instant: now });
    const owed = openIncidentOf(guard)?.owed;
    // The usual delay may still excuse a period that a diagnosis was told is due. Waiting is not a recovery.
    if (!owed || present.check.status !== "pass" || (present.check.latestPeriod?.date ?? owed) > owed) return present;
    const strict = judged({ date: owed });
    return strict.check.status === "fail" ? strict : present;
  });
}
