import { maxBy, sortBy, uniq } from "es-toolkit";
import { minuteOf } from "../../base/dates.ts";
import { listOf } from "../../base/text.ts";
import { nameOf } from "../../datahub/urn.ts";
import { type CheckContext, type Detection, detection, whenOf } from "../detectors/detector.ts";
import type { Deploy } from "../diagnosis.ts";
import { measureOfDifference } from "../measures.ts";
import { type Difference, totalSize } from "../stats/differences.ts";
import { RECOMPUTATION } from "../thresholds.ts";
import { type ComparedTable, figuresOf, queryComparing } from "./compared-table.ts";
import { mismatch } from "./mismatch.ts";

export function describeDeploy({ at, actor }: Deploy): string {
  return `recorded on ${minuteOf(at)}${actor && ` by ${nameOf(actor)}`}`;
}

const isSame = (a: Difference, b: Difference): boolean => a.kind === b.kind && a.column === b.column;

const builtBy = (deploy: Deploy): string => `is built by SQL that changed (${describeDeploy(deploy)})`;

/** A deploy whose effect could not be measured. It leaves its table neither sound nor blamed. */
function untested(deploy: Deploy, why: string): Detection {
  const uncertainty = {
    why: `and ${why}`,
    configure:
      "read the change in DataHub. It counts as intended once the model is retrained, or its metric has stayed healthy",
  };
  const description = builtBy(deploy);
  return detection(
    { failureClass: "logic_change", description, evidence: {}, deploy, attribution: "uncertain", uncertainty },
    1,
  );
}

/** Finds a deploy of SQL that cannot be run. Statistics cannot clear it, because a rebuild changes every day alike. */
export function untestedDeploys({ observation: { recomputation, suspectDeploy } }: CheckContext): Detection[] {
  if (!suspectDeploy || !recomputation || !("why" in recomputation)) return [];
  return [untested(suspectDeploy, `that SQL could not be run: ${recomputation.why}`)];
}

/** Finds a deploy that changed the SQL's result, and whose effect is already in the table. */
export function logicChanges(context: CheckContext, compared: ComparedTable): Detection[] {
  const { earlier, actual, expected, span } = compared.recomputation;
  if (!earlier) return [];
  const { deploy } = earlier.sql;
  if ("why" in earlier) return [untested(deploy, `the earlier version could not be run: ${earlier.why}`)];

  const isMaterial = ({ size }: Difference): boolean => Math.abs(size) >= RECOMPUTATION.least;
  const wasComputed = ({ column }: Difference): boolean =>
    column === null || earlier.expected.some(({ columns }) => columns && column in columns);
  const byDay = [...compared.days, ...compared.earlyDays].map((day) => {
    const made = compared
      .between(day, expected[0] ?? [], [earlier.expected])
      .filter((one) => isMaterial(one) && wasComputed(one));
    const shown = made.length > 0 ? compared.between(day, actual, [earlier.expected]) : [];
    return {
      day,
      differences: made.filter((one) =>
        shown.some((other) => isSame(one, other) && other.size / one.size >= RECOMPUTATION.deployShown),
      ),
    };
  });
  const isIncremental = context.catalog.sql?.source.materialization === "incremental";
  // A table that is not incremental has all its periods rebuilt by the new SQL, so changes to old periods count too.
  const judged = byDay
    .filter(({ day }) => day >= compared.judgedFrom || !isIncremental)
    .flatMap(({ day, differences }) => differences.map((difference) => ({ day, difference })));
  const ofRows = judged.filter(({ difference }) => difference.kind === "rows");
  const worst = maxBy(ofRows.length > 0 ? ofRows : judged, ({ difference }) => Math.abs(difference.size));
  if (!worst) return [];

  const { day, difference } = worst;
  const columns = uniq(
    sortBy(judged, [(one) => -Math.abs(one.difference.size)]).flatMap((one) => one.difference.column ?? []),
  );
  const effect =
    ofRows.length > 0 ? `${difference.size > 0 ? "more" : "fewer"} rows` : `different values in ${listOf(columns)}`;
  const days = byDay.flatMap((one) => (one.differences.length > 0 ? one.day : []));
  const before = earlier.expected.find((one) => one.day === day);
  const isMeasure = context.table.columnsWith("measure").includes(difference.column ?? "");
  const found = detection(
    {
      failureClass: "logic_change",
      column: difference.column,
      description: `${builtBy(deploy)}, and now has ${effect}`,
      evidence: { deployed_at: deploy.at, deployed_by: deploy.actor },
      deploy,
      recomputed: figuresOf(difference, { now: compared.actual(day), by_earlier_sql: before }, isMeasure),
      measure: measureOfDifference(difference, isMeasure),
      reference: { name: "By the earlier SQL", days: earlier.expected },
      query: queryComparing(context, { ...compared.recomputation, query: earlier.query }, difference, "earlier sql"),
      impact: { rows: ofRows.length === 0 ? null : difference.size > 0 ? "multiplied" : "missing", columns },
    },
    1 + Math.abs(difference.size) / RECOMPUTATION.matters,
    // A table that is rebuilt in full has no first bad day.
    span && days[0] !== compared.days[0] && isIncremental ? days : [],
  );
  return [{ ...found, recomputed: true }];
}

/** Finds the periods of an incremental table that still hold rows from a reverted or blamed version of its SQL. */
export function leftoverRows(context: CheckContext, compared: ComparedTable): Detection[] {
  const { actual, withdrawn } = compared.recomputation;
  if (!withdrawn) return [];
  const days = compared.days.filter((day) => {
    const distance = compared.actual(day) ? totalSize(compared.differences(day)) : 0;
    return (
      distance >= RECOMPUTATION.matters &&
      totalSize(compared.between(day, actual, [withdrawn])) * RECOMPUTATION.staleFit < distance
    );
  });
  const last = days.at(-1);
  const [difference] = last === undefined ? [] : compared.differences(last);
  if (!difference) return [];
  const { finding, ...found } = mismatch(context, compared, difference, days, 1 + days.length);
  const when = whenOf(days, compared.days.at(-1));
  const description = `still has the rows that an earlier version of its SQL wrote ${when}, although that version was replaced`;
  // Those periods were written recently, however old their dates are.
  return [{ ...found, days: null, finding: { ...finding, description, evidence: { leftover_periods: days.length } } }];
}
