import { dateOf } from "../base/dates.ts";
import { listOf } from "../base/text.ts";
import { nameOf } from "../datahub/urn.ts";
import type { ColumnRef } from "../sql/lineage.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import type { LocatedDetection } from "./causes.ts";
import type { TableCheck } from "./check.ts";
import { detection } from "./detectors/detector.ts";
import { describeDamage } from "./detectors/rewrites.ts";
import type { DiagnosisFacts } from "./facts.ts";
import { type Impact, propagate, touches } from "./lineage/impact.ts";
import type { Table } from "./lineage/tables.ts";
import type { Lineage } from "./lineage/upstream.ts";
import type { SourceClue } from "./mismatches/source-clues.ts";
import { observedIn } from "./observe/observation.ts";
import { STRENGTH } from "./thresholds.ts";

// A table that matches its SQL can still reveal a fault in a source. This file finds the root that is responsible.

const ALL_ROWS: Impact = { rows: "missing", columns: [] };

const covers = (impact: Impact | undefined, { damage: { column } }: SourceClue): boolean =>
  impact !== undefined && (column === null ? impact.rows !== null : touches(impact, column));

interface Suspect {
  root: Table;
  /** The root's impact, if it is the culprit. */
  impact: Impact;
  columns?: string[];
}

/**
 * The roots whose content could have changed a table's older periods. Dimensions are preferred: nothing else checks
 * them.
 */
function restatedRoots(
  { tables }: Lineage,
  checks: Map<string, TableCheck>,
  table: Table,
  clue: SourceClue,
): Suspect[] {
  const impact: Impact =
    clue.damage.kind === "rows" && clue.damage.size > 0 ? { rows: "multiplied", columns: [] } : ALL_ROWS;
  const roots = tables.filter(
    (root) => root.inputs.length === 0 && covers(propagate(tables, root.urn, impact).get(table.urn), clue),
  );
  const dimensions = roots.filter(({ urn }) => checks.get(urn)?.cadence === "static");
  return (dimensions.length > 0 ? dimensions : roots).map((root) => ({ root, impact }));
}

/** The roots with periods that supply the keys of a table's lookup join. */
function keyRoots({ tables }: Lineage, checks: Map<string, TableCheck>, { keys = [] }: SourceClue): Suspect[] {
  return tables
    .filter(({ urn, inputs }) => inputs.length === 0 && checks.get(urn)?.cadence !== "static")
    .flatMap((root) => {
      const isKey = (name: string): boolean => {
        const impactByTable = propagate(tables, root.urn, { rows: null, columns: [name] });
        const feeds = ({ table, column }: ColumnRef): boolean => touches(impactByTable.get(table) ?? ALL_ROWS, column);
        return name !== checks.get(root.urn)?.timeColumn && keys.some(feeds);
      };
      const columns = root.columns.map(({ name }) => name).filter(isKey);
      return columns.length > 0 ? [{ root, impact: { rows: null, columns }, columns }] : [];
    });
}

function trace(
  lineage: Lineage,
  facts: DiagnosisFacts,
  checks: Map<string, TableCheck>,
  table: Table,
  clue: SourceClue,
): LocatedDetection | Unprobed {
  const { kind, days, damage } = clue;
  const [suspect, other] =
    kind === "restated" ? restatedRoots(lineage, checks, table, clue) : keyRoots(lineage, checks, clue);
  const { failureClass, description } = describeDamage(damage);
  const since = dateOf(days[0] ?? 0);
  const effect = `${description} since ${since}${kind === "restated" ? ", and its earlier periods would too if they were built again" : ""}`;
  if (!suspect || other)
    return {
      why: `it ${effect}, so one of its sources has changed`,
      configure: "compare its sources with an earlier copy",
    };

  const { root, impact, columns = [] } = suspect;
  const what = kind === "restated" ? "has changed" : `has values of ${listOf(columns)} that a join no longer matches`;
  const shown = observedIn(facts.observations, table.urn)?.probe.sql;
  const counted = damage.column === null ? "" : `, COUNT(${shown?.columns[damage.column]}) AS not_null`;
  const found = detection(
    {
      failureClass: kind === "restated" ? failureClass : "distribution_shift",
      column: columns.length === 1 ? columns[0] : null,
      description: `${what}: ${nameOf(table.urn)} ${effect}`,
      evidence: {},
      query:
        shown &&
        `SELECT ${shown.day} AS period, COUNT(*) AS n_rows${counted}\nFROM ${shown.from}\nGROUP BY 1 ORDER BY 1`,
      impact,
    },
    STRENGTH.inferred,
  );
  return {
    ...found,
    finding: { ...found.finding, since },
    shownBy: table.urn,
    table: root,
    impactByTable: propagate(lineage.tables, root.urn, impact),
  };
}

/**
 * Turns each table's source clues into a fault in a root. A clue that fits no single root makes its table uncertain.
 */
export function traceToRoots(
  lineage: Lineage,
  facts: DiagnosisFacts,
  checks: Map<string, TableCheck>,
  found: LocatedDetection[],
): { traced: LocatedDetection[]; uncertainties: Map<string, Unprobed> } {
  const { tables } = lineage;
  const result: ReturnType<typeof traceToRoots> = { traced: [], uncertainties: new Map() };
  const deployed = tables.filter(({ urn }) => (observedIn(facts.observations, urn)?.deploys ?? []).length > 0);
  const isAccepted = ({ urn }: Table, { days: [since = 0] }: SourceClue): boolean =>
    (facts.learned?.get(urn)?.baseline?.accepted?.through ?? 0) >= since;
  for (const table of tables.toReversed()) {
    for (const clue of checks.get(table.urn)?.clues ?? []) {
      const reaches = (impactByTable: Map<string, Impact>): boolean => covers(impactByTable.get(table.urn), clue);
      const isKnown = [...found, ...result.traced].some(
        ({ attribution, impactByTable }) => attribution === "own" && reaches(impactByTable),
      );
      // Older periods are expected to differ after a deploy, however harmless it was.
      const isAfterDeploy = deployed.some(({ urn }) => urn === table.urn || reaches(propagate(tables, urn, ALL_ROWS)));
      const outcome = isKnown || isAfterDeploy ? undefined : trace(lineage, facts, checks, table, clue);
      if (outcome && "why" in outcome) result.uncertainties.set(table.urn, outcome);
      else if (outcome && !isAccepted(outcome.table, clue)) result.traced.push(outcome);
    }
  }
  return result;
}
