import { groupBy, maxBy, omit } from "es-toolkit";
import { percent } from "../../base/text.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import { type Difference, damageOf } from "../stats/differences.ts";
import { HISTORY, REWRITE, STRENGTH } from "../thresholds.ts";
import { type CheckContext, type Detection, detection, type FindingDraft, queryShowing } from "./detector.ts";

/** The failure class of some damage, and a clause that describes it without any figure. */
export function describeDamage({
  column,
  kind,
  size,
}: Difference): Pick<FindingDraft, "failureClass" | "column" | "description"> {
  if (kind === "nulls") return { failureClass: "null_spike", column, description: `has lost values of ${column}` };
  if (kind !== "rows")
    return { failureClass: "distribution_shift", column, description: `has different values in ${column}` };
  return size > 0
    ? { failureClass: "duplication", description: "has repeated rows" }
    : { failureClass: "volume_loss", description: "has lost rows" };
}

function rewritten({ table }: CheckContext, damage: Difference, where: string): Detection {
  const { description, ...classified } = describeDamage(damage);
  const { column, kind, size } = damage;
  const extent =
    kind === "values"
      ? `${Number(Math.exp(size).toPrecision(3))} times as large`
      : `${percent(Math.abs(size))} of its rows`;
  const query = queryShowing(table, (quote) =>
    column === null ? [] : [`${kind === "nulls" ? "COUNT" : "AVG"}(${quote(column)}) AS figure`],
  );
  return detection(
    { ...classified, description: `${description} (${extent}) ${where}`, evidence: { extent }, query },
    STRENGTH.inferred,
  );
}

/** If most of the history has been damaged in the same way, the earlier profile of its newest damaged day. */
function widelyDamagedDay({ table, observation, baseline, timeline }: CheckContext): DayProfile | undefined {
  const { survey } = table;
  // Rows move to a later day when their timestamp is updated, so older days are expected to change.
  if (survey.time?.role === "update" || survey.time?.role === "load") return undefined;
  const periods = new Set(timeline.periods);
  const damaged = observation.originals.flatMap(({ profile, replacedAt }) => {
    const isJudged = periods.has(profile.day) && replacedAt > (baseline?.accepted?.at ?? 0);
    const damage = isJudged && damageOf(survey, profile, table.on(profile.day));
    return damage ? { profile, way: `${damage.kind} ${damage.column}` } : [];
  });
  const commonest = maxBy(Object.values(groupBy(damaged, ({ way }) => way)), ({ length }) => length) ?? [];
  // Repairing some bad days rewrites those too, so most of the history that Vigil had read must have changed.
  const known = timeline.periods.filter((day) => day <= (observation.originals.at(-1)?.profile.day ?? 0)).length;
  const isWidespread = commonest.length >= Math.max(HISTORY.minPeriods, known * REWRITE.days, table.recentDays + 1);
  const newest = isWidespread ? commonest.at(-1)?.profile : undefined;
  return newest && omit(newest, ["labels", "hours"]);
}

/**
 * Finds damage to all the rows that Vigil read before. No single period stands out then, so other detectors miss it.
 */
export function rewrittenHistory(context: CheckContext): Detection[] {
  const { table, baseline } = context;
  const { survey, total } = table.probe;
  if (
    baseline?.blamed?.profile &&
    total &&
    !damageOf(survey, total, baseline.blamed.profile) &&
    !damageOf(survey, baseline.blamed.profile, total)
  ) {
    const { finding } = baseline.blamed;
    return [{ ...detection(finding, finding.strength), finding }];
  }
  if (table.isStatic) {
    const damage = baseline?.snapshot && total && damageOf(survey, baseline.snapshot, total);
    return damage ? [rewritten(context, damage, "since it last passed")] : [];
  }
  // The baseline is kept in DataHub too, so this outlives the ledger and the profiles in it.
  const original = widelyDamagedDay(context) ?? baseline?.original;
  const isKept = original && original.day >= (table.days[0]?.day ?? 0);
  const damage = isKept && damageOf(survey, original, table.on(original.day));
  return damage
    ? [{ ...rewritten(context, damage, "throughout the history that Vigil had read before"), original }]
    : [];
}
