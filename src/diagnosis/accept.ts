import type { Baseline } from "./baseline.ts";
import { checkTable } from "./check.ts";
import { schemaChanges, schemaKey } from "./detectors/schema.ts";
import { contextOf, type DiagnosisFacts } from "./facts.ts";
import type { Table } from "./lineage/tables.ts";
import { nextBaseline } from "./next-baseline.ts";

/** Computes a baseline under which the table passes in its current state. Undefined if it could not be probed. */
export function acceptTable(catalog: Table, facts: DiagnosisFacts, now: number): Baseline | undefined {
  const context = contextOf(catalog, facts);
  if ("why" in context) return undefined;
  const { table, observation, baseline: old } = context;
  const { detections } = checkTable(catalog, facts);
  const last = table.days.at(-1)?.day ?? null;
  const stopped =
    last === old?.accepted?.stoppedAt || detections.some(({ finding }) => finding.failureClass === "stale");
  const differs = detections.some(({ recomputed, finding }) => recomputed && !finding.deploy);
  const { total } = table.probe;
  return {
    // The days of the fault are the new normal, so they stay in the history.
    ...nextBaseline({ ...context, baseline: old && { ...old, fault: undefined } }, "pass", []),
    rhythm: table.schedule,
    accepted: {
      through: Math.max(table.today - 1, last ?? 0),
      stoppedAt: stopped ? last : null,
      empty: table.survey.empty,
      schema: schemaChanges({ ...context, baseline: undefined }).map(({ finding }) => schemaKey(finding)),
      at: now,
      sql: differs ? observation.sql : old?.accepted?.sql,
      repeats: total ? (total.repeats ?? 0) / total.rows : undefined,
    },
  };
}
