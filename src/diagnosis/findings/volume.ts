import { sortBy, sum } from "es-toolkit";
import { type Baseline, referenceOf } from "../baseline.ts";
import { compare, type Figure, pointsOf, rowsFigure, shareFigure } from "../figures.ts";
import { centerOn, type Deviation, learnNorm, type Norm, runsOf, surprise } from "../norm.ts";
import type { Scene, Sight } from "../scene.ts";
import { crossedFilter, fellWithInput } from "../slice.ts";
import { figure, plural } from "../wording.ts";
import { type Spell, spellOf } from "./spell.ts";

/** The least changes that matter, as logarithms of what is left. */
const LOSS = Math.log(0.85);
const AGGREGATE_LOSS = Math.log(0.75);
const GAIN = Math.log(1.4);

interface Followed {
  inputs: Sight[];
  share: Figure;
  norm: Norm;
}

/** The inputs, alone or together, whose size the table's has followed, closest first. None for an aggregate. */
function followedBy(scene: Scene, { norms }: Baseline): Followed[] {
  const own = norms[rowsFigure(scene, scene.table).id]?.spread ?? 0;
  const groups = [...scene.inputs.map((input) => [input]), ...(scene.inputs.length > 1 ? [scene.inputs] : [])];
  const shares = groups.flatMap((inputs) => {
    const share = shareFigure(scene, inputs);
    const norm = norms[share.id];
    // An input whose own size never varies, such as a daily rate, can only seem to be followed.
    const varies = inputs.some(
      (input) => input.step === 1 && (norms[rowsFigure(scene, input).id]?.spread ?? 0) > 0.3 * own,
    );
    return norm && varies && norm.spread < 0.9 * own ? [{ inputs, share, norm }] : [];
  });
  const best = Math.min(...shares.map(({ norm }) => norm.spread));
  return sortBy(shares, [({ norm }) => norm.spread]).filter(({ norm }) => norm.spread <= 2 * best + 0.02);
}

const rowsOf = (inputs: Sight[], day: number): number => sum(inputs.map((input) => input.on(day)?.rows ?? 0));

/** Rows lost or multiplied between the inputs and the table. With an input unseen, either could be the world's doing. */
export function volumeFaults(scene: Scene, baseline: Baseline): Spell[] {
  const { table, inputs } = scene;
  const { norms } = baseline;
  if (scene.unseen.length > 0 || inputs.length === 0) return [];
  // Updates move rows between days, and a week's rows cannot be set against one day's.
  if (table.probe.time?.role === "update" || inputs.some(({ step }) => step < table.step)) return [];
  const followed = followedBy(scene, baseline);
  const [closest] = followed;

  // Not the baseline's norm: under a frozen one, months of growth would pass for a sudden surge.
  const inputNorm = learnNorm(
    pointsOf({ on: (day) => Math.log(rowsOf(closest?.inputs ?? [], day)) }, referenceOf(scene)),
  );

  const sliceFell = (day: number, lacking: number): boolean =>
    fellWithInput(scene, baseline, day, lacking) || crossedFilter(scene, baseline, day);

  const ofAggregate = (day: number): Deviation | undefined => {
    const own = compare(rowsFigure(scene, table), norms, day);
    const compared = inputs.filter((input) => norms[rowsFigure(scene, input).id] && input.on(day));
    if (!own || compared.length === 0) return undefined;
    // It may shrink as fast as any input does, since a zone with no trips has no row.
    const lull = Math.min(0, ...compared.map((input) => compare(rowsFigure(scene, input), norms, day)?.gap ?? 0));
    const [observed, expected] = [Math.exp(own.value), Math.exp(own.center + lull)];
    if (own.gap - lull > AGGREGATE_LOSS || expected - observed < 1.5) return undefined;
    if (sliceFell(day, Math.exp(own.center) - observed)) return undefined;
    const counting = table.rhythm.steady ? 0 : 1 / Math.sqrt(expected);
    return { day, observed, expected, surprise: surprise(own.norm, own.gap - lull, counting) };
  };

  const ofFollower = (direction: 1 | -1, day: number): Deviation | undefined => {
    const own = compare(rowsFigure(scene, table), norms, day);
    const share = closest && compare(closest.share, norms, day);
    if (!own || !share || !closest.inputs.every((input) => !input.on(day) || input.isSettled(day))) return undefined;
    const enough = (gap = 0): boolean => (direction < 0 ? gap <= LOSS : gap >= GAIN);
    if (!followed.every((other) => enough(compare(other.share, norms, day)?.gap))) return undefined;
    const given = rowsOf(closest.inputs, day);
    const [observed, kept] = [Math.exp(own.value), Math.exp(share.center)];
    const inputGap = inputNorm ? Math.log(given) - centerOn(inputNorm, day) : 0;
    const tight = share.norm.spread < 0.3 * own.norm.spread;
    // Where two tables cut their days at different hours, a sudden change reaches them on different days.
    const neighbours = tight ? [] : [day - 1, day + 1].map((other) => rowsOf(closest.inputs, other)).filter(Boolean);
    const expected = kept * (direction < 0 ? Math.min : Math.max)(given, ...neighbours);
    const gap = Math.log(observed / expected);
    const exact = share.norm.spread === 0 && share.norm.below === 0 && baseline.periods >= 20;
    if (!enough(gap) || Math.abs(observed - expected) < (exact ? 2 : 5)) return undefined;
    if (direction < 0) {
      const junkFiltered = inputGap > 0.2 && own.gap > Math.min(LOSS / 2, -Math.min(inputGap / 2, 3 * own.norm.spread));
      if (junkFiltered || sliceFell(day, Math.exp(own.center) - observed)) return undefined;
    } else if (observed < 1.1 * given || (own.gap < 0.1 && !tight)) return undefined;
    const binomial = kept < 1 ? Math.sqrt((1 - kept) / (kept * given)) : 0;
    const noise = Math.max(binomial, share.norm.spread * Math.exp(-inputGap / 2), 0.5 / expected);
    return { day, observed, expected, surprise: surprise(share.norm, gap, noise) };
  };

  const settled = table.periods.filter((day) => table.isSettled(day));
  const spells = (
    failureClass: "volume_loss" | "duplication",
    deviate: (day: number) => Deviation | undefined,
  ): Spell[] =>
    runsOf(settled, deviate).map((run) => {
      const [rows, expected] = [Math.round(run.latest.observed), Math.round(run.latest.expected)];
      return spellOf(run, {
        failureClass,
        column: null,
        description: `has ${plural(rows, "row")} where its inputs call for about ${expected}`,
        evidence: {
          rows,
          expected_rows: expected,
          share_of_expected: figure(run.latest.observed / run.latest.expected),
        },
      });
    });
  if (!closest) return spells("volume_loss", ofAggregate);
  return [
    ...spells("duplication", (day) => ofFollower(1, day)),
    ...spells("volume_loss", (day) => ofFollower(-1, day)),
  ];
}
