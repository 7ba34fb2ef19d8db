import type { Baseline } from "../baseline.ts";
import { compare, keyFigure, rowsFigure } from "../figures.ts";
import { BAR, type Deviation, runsOf, shareSurprise, surprise } from "../norm.ts";
import type { Scene } from "../scene.ts";
import { figure, percent } from "../wording.ts";
import { type Spell, spellOf } from "./spell.ts";

/** The share of rows that must be repeats. A guessed key may collide by chance, the more so on a busy day. */
const MIN_REPEATED = { declared: 0.01, identifier: 0.05, guessed: 0.15 };
/** Above this share of repeats, a key was never unique. */
const NEARLY_UNIQUE = 0.03;

export function repeatedKeys(scene: Scene, baseline: Baseline): Spell[] {
  const { table } = scene;
  const { key } = table.probe;
  if (!key) return [];

  const deviate = (kind: "repeats" | "copies", day: number): Deviation | undefined => {
    const found = compare(keyFigure(scene, kind), baseline.norms, day);
    if (!found || Math.max(...found.norm.centers) > NEARLY_UNIQUE) return undefined;
    const { norm, value, center, gap } = found;
    const rows = table.on(day)?.rows ?? 0;
    const crowding = Math.max(1, Math.exp(compare(rowsFigure(scene, table), baseline.norms, day)?.gap ?? 0));
    if (gap < MIN_REPEATED[key.origin] || value < 2 * center * crowding) return undefined;
    const byChance = shareSurprise(value, Math.max(center, 1 / (rows * baseline.periods + 100)), rows);
    const always = center === 0 && norm.spread === 0 && norm.above === 0;
    // A few rows a day are no sample. They count if the key is the catalog's, or if the whole period is doubled.
    const certain = always && (key.origin === "declared" || (table.rhythm.steady && value >= 1 / 3));
    const sure = certain ? Math.max(byChance, BAR) : Math.min(byChance, surprise(norm, gap));
    return { day, observed: value, expected: center, surprise: sure };
  };

  return runsOf(table.periods, (day) => deviate("repeats", day) ?? deviate("copies", day)).map((run) => {
    const name = key.columns.join(", ");
    return spellOf(run, {
      failureClass: "duplication",
      column: null,
      description: `repeats its key (${name}) in ${percent(run.latest.observed)} of its rows`,
      evidence: {
        key: name,
        repeated_share: figure(run.latest.observed),
        usual_repeated_share: figure(run.latest.expected),
      },
    });
  });
}
