import { countBy, maxBy, omit } from "es-toolkit";
import { percent } from "../../base/text.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import { type Difference, damageOf } from "../stats/differences.ts";
import { HISTORY } from "../thresholds.ts";
import { type CheckContext, type Detection, type Draft, detection, queryShowing } from "./detector.ts";

/** The class of some damage, and a clause that says what a table has suffered. It gives no figure. */
export function describeDamage({
  column,
  kind,
  size,
}: Difference): Pick<Draft, "failureClass" | "column" | "description"> {
  if (kind === "nulls") return { failureClass: "null_spike", column, description: `has lost values of ${column}` };
  if (kind !== "rows")
    return { failureClass: "distribution_shift", column, description: `has other values in ${column}` };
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
    2,
  );
}

/** Rows that Vigil read before and that have since been damaged all together, so that no period stands out. */
export function rewrittenHistory(context: CheckContext): Detection[] {
  const { table, observation, baseline, timeline } = context;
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
  // Rows move to a later day when their stamp is renewed.
  if (survey.time?.role === "update" || survey.time?.role === "load") return [];
  const periods = new Set(timeline.periods);
  const damageTo = (original: DayProfile): (Difference & { original: DayProfile })[] => {
    const damage = damageOf(survey, original, table.on(original.day));
    return damage ? [{ ...damage, original }] : [];
  };
  const damages = observation.originals.flatMap(({ profile, replacedAt }) =>
    periods.has(profile.day) && replacedAt > (baseline?.accepted?.at ?? 0) ? damageTo(profile) : [],
  );
  const keyOf = ({ kind, column }: Difference): string => `${kind} ${column}`;
  const counts = countBy(damages, keyOf);
  const commonest = maxBy(damages, (damage) => counts[keyOf(damage)] ?? 0);
  // Repairing some bad days rewrites those too, so most of the history that Vigil had read must have changed.
  const known = timeline.periods.filter((day) => day <= (observation.originals.at(-1)?.profile.day ?? 0)).length;
  const isWidespread =
    commonest && (counts[keyOf(commonest)] ?? 0) >= Math.max(HISTORY.minPeriods, known / 2, table.recentDays + 1);
  const remembered = baseline?.original && periods.has(baseline.original.day) ? damageTo(baseline.original) : [];
  // The latest day stays longest in the history.
  const [damage] = isWidespread
    ? damages.filter((one) => keyOf(one) === keyOf(commonest)).slice(-1)
    : observation.originals.length === 0
      ? remembered
      : [];
  if (!damage) return [];
  const found = rewritten(
    context,
    isWidespread ? commonest : damage,
    "throughout the history that Vigil had read before",
  );
  return [{ ...found, original: omit(damage.original, ["labels", "hours"]) }];
}
