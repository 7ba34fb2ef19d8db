import { memoize, uniq, uniqBy } from "es-toolkit";
import pMap from "p-map";
import { NotFoundError } from "../../base/errors.ts";
import { checkTable, type TableCheck } from "../../diagnosis/check.ts";
import type { Detection } from "../../diagnosis/detectors/detector.ts";
import { diagnose } from "../../diagnosis/diagnose.ts";
import type { DiagnosisFacts } from "../../diagnosis/facts.ts";
import { propagate, reachesSubject } from "../../diagnosis/lineage/impact.ts";
import type { Table } from "../../diagnosis/lineage/tables.ts";
import { type Lineage, walkUpstream } from "../../diagnosis/lineage/upstream.ts";
import { EVERY_DEPLOY_HARMLESS, observe } from "../../diagnosis/observe/observe.ts";
import { type Guard, learnedBy, openIncidentOf } from "../guard.ts";
import type { IncidentServices } from "../services.ts";

/** A guard that serves more models than this fails on any fault, without asking which of them it reaches. */
const MAX_SUBJECTS_WALKED = 10;

/** The current check of a guard's table, with the facts that it used. */
export interface CurrentCheck {
  check: TableCheck;
  table: Table;
  facts: DiagnosisFacts;
  now: number;
}

/** Walks upstream. Undefined if DataHub does not have the entity, which lineage can still name. */
function lineageOf(services: IncidentServices, urn: string, nearestTables: boolean): Promise<Lineage | undefined> {
  return walkUpstream(urn, services, { nearestTables }).catch((error: unknown) => {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  });
}

/** The table first, then its inputs. */
async function tablesAround(services: IncidentServices, urn: string): Promise<[Table, ...Table[]]> {
  const tables = (await lineageOf(services, urn, true))?.tables ?? [];
  const bare: Table = { urn, inputs: [], outside: [], gaps: [], columns: [], key: [], sources: [] };
  // An input's own twin was not read, so nothing is known of which of its columns are personal.
  const inputs = tables.filter((table) => table.urn !== urn).map((input) => ({ ...input, personal: "all" as const }));
  return [tables.find((table) => table.urn === urn) ?? bare, ...inputs];
}

/**
 * Returns a filter that keeps the faults which reach one of the guard's models. If that is unknown, it keeps them all.
 */
async function relevanceFor(
  guard: Guard,
  walk: (subject: string) => Promise<Lineage | undefined>,
): Promise<(found: Detection) => boolean> {
  const subjects = uniq([...guard.watchedFor, ...(guard.incident?.subjects ?? [])]);
  const lineages =
    subjects.length > MAX_SUBJECTS_WALKED ? [] : await pMap(subjects, (subject) => walk(subject), { concurrency: 2 });
  const known = lineages.flatMap((lineage) =>
    lineage && !lineage.truncated && lineage.tables.some(({ urn }) => urn === guard.tableUrn) ? lineage : [],
  );
  if (known.length === 0 || known.length < subjects.length) return () => true;
  return ({ impact }) =>
    known.some((lineage) => reachesSubject(lineage, propagate(lineage.tables, guard.tableUrn, impact)));
}

/**
 * Checks guards' tables as of now, and probes each table once however many guards need it. `light` is as in `observe`.
 */
export async function checkNow(
  services: IncidentServices,
  guards: Guard[],
  { light = false } = {},
): Promise<CurrentCheck[]> {
  const around = await pMap(guards, ({ tableUrn }) => tablesAround(services, tableUrn), { concurrency: 8 });
  const tables = uniqBy([...around.map(([table]) => table), ...around.flat()], ({ urn }) => urn);
  const learned = new Map(guards.map((guard) => [guard.tableUrn, learnedBy(guard)]));
  const now = Date.now();

  const observations = await observe(tables, { instant: now }, services, {
    learned,
    light,
    harmlessUntil: EVERY_DEPLOY_HARMLESS,
    probedSince: now,
  });
  const walk = memoize((subject: string) => lineageOf(services, subject, false));

  const checkGuard = async (guard: Guard, n: number): Promise<CurrentCheck> => {
    const table = around[n]?.[0] as Table;
    const judged = async (due: DiagnosisFacts["due"]): Promise<CurrentCheck> => {
      // Only its own baseline, so that a result does not depend on which guards happen to run together.
      const facts = { observations, due, config: services.config, learned: new Map([[table.urn, learnedBy(guard)]]) };
      const check = checkTable(table, facts);
      return {
        check: check.status === "fail" ? checkTable(table, facts, await relevanceFor(guard, walk)) : check,
        table,
        facts,
        now,
      };
    };
    const current = await judged({ instant: now });
    const blamed = guard.baseline?.blamed;
    // This table's fault is visible only downstream, so only a diagnosis of that table can show that it is over.
    if (blamed && !blamed.profile && current.check.status === "pass") {
      const { culprits, diagnosis } = await diagnose(blamed.shownBy, { instant: now }, services, {
        byGuard: true,
        probedSince: now,
      });
      const unknown = {
        status: "unknown",
        why: diagnosis.summary,
        configure: null,
        baseline: guard.baseline ?? undefined,
      } as const;
      const check =
        culprits.get(table.urn)?.check ??
        (diagnosis.verdict === "inconclusive" ? { ...current.check, ...unknown } : current.check);
      return { ...current, check };
    }
    const owed = openIncidentOf(guard)?.owed;
    // A diagnosis was told that data through `owed` is due. The usual load delay must not excuse it and fake a
    // recovery.
    if (!owed || current.check.status !== "pass" || (current.check.latestPeriod?.date ?? owed) > owed) return current;
    const strict = await judged({ date: owed });
    return strict.check.status === "fail" ? strict : current;
  };
  return pMap(guards, checkGuard, { concurrency: 4 });
}
