import { maxBy, sortBy, uniq } from "es-toolkit";
import { listOf } from "../../base/text.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { Deploy } from "../diagnosis.ts";
import type { Difference } from "../stats/differences.ts";
import { RECOMPUTATION } from "../thresholds.ts";
import { type ComparedTable, figuresOf, queryComparing } from "./compared.ts";
import { type CheckContext, type Detection, detection } from "./detector.ts";

export function describeDeploy({ at, actor }: Deploy): string {
  return `recorded on ${at.slice(0, 16).replace("T", " ")} UTC${actor && ` by ${nameOf(actor)}`}`;
}

const isSame = (a: Difference, b: Difference): boolean => a.kind === b.kind && a.column === b.column;

/** A deploy whose SQL gives another result than the version before, and that has reached the table. */
export function logicChanges(context: CheckContext, compared: ComparedTable): Detection[] {
  const { earlier, actual, expected, span } = compared.recomputation;
  if (!earlier) return [];
  const { deploy } = earlier.sql;
  const changed = `is built by SQL that changed (${describeDeploy(deploy)})`;
  if ("why" in earlier) {
    const doubt = {
      why: `and the earlier version could not be run: ${earlier.why}`,
      configure:
        "read the change in DataHub. It counts as intended once the model is retrained, or its metric has stayed healthy",
    };
    return [
      detection(
        { failureClass: "logic_change", description: changed, evidence: {}, deploy, standing: "uncertain", doubt },
        1,
      ),
    ];
  }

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
  // Any other table has all of its periods rebuilt by the new SQL, so a change to its older ones is as recent.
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
    ofRows.length > 0 ? `${difference.size > 0 ? "more" : "fewer"} rows` : `other values in ${listOf(columns)}`;
  const days = byDay.flatMap((one) => (one.differences.length > 0 ? one.day : []));
  const before = earlier.expected.find((one) => one.day === day);
  const found = detection(
    {
      failureClass: "logic_change",
      column: difference.column,
      description: `${changed}, and now has ${effect}`,
      evidence: { deployed_at: deploy.at, deployed_by: deploy.actor },
      deploy,
      recomputed: figuresOf(
        difference,
        { now: compared.actual(day), by_earlier_sql: before },
        context.table.columnsWith("measure").includes(difference.column ?? ""),
      ),
      query: queryComparing(context, { ...compared.recomputation, query: earlier.query }, difference),
      impact: { rows: ofRows.length === 0 ? null : difference.size > 0 ? "multiplied" : "missing", columns },
    },
    1 + Math.abs(difference.size) / RECOMPUTATION.matters,
    // A table that is rebuilt in full has no first bad day.
    span && days[0] !== compared.days[0] && isIncremental ? days : [],
  );
  return [{ ...found, recomputed: true }];
}
