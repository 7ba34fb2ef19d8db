import { dateOf } from "../../base/dates.ts";
import type { Baseline } from "../baseline.ts";
import type { Change } from "../diagnosis.ts";
import { compare, type Figure, meanFigure, rowsFigure } from "../figures.ts";
import { runsOf, surprise } from "../norm.ts";
import type { Scene } from "../scene.ts";
import { figure } from "../wording.ts";

const MIN_CHANGE = Math.log(1.15);
/** Nobody is blamed for a change, so it is reported on less evidence than a fault. */
const EAGERNESS = 1.6;

/** Recent movements in a table's volume and means against its own past, with how strong each is. */
export function changesIn(scene: Scene, { norms, units }: Baseline): { change: Change; strength: number }[] {
  const { table } = scene;
  const settled = table.periods.filter((day) => table.isSettled(day));
  const find = (
    column: string | null,
    of: Figure,
    restore: (level: number) => number,
  ): ReturnType<typeof changesIn> => {
    const runs = runsOf(settled, (day) => {
      const found = compare(of, norms, day);
      if (!found || Math.abs(found.gap) < MIN_CHANGE) return undefined;
      const sure = EAGERNESS * surprise({ ...found.norm, below: 0, above: 0 }, found.gap);
      return { day, observed: restore(found.value), expected: restore(found.center), surprise: sure };
    });
    const run = runs.at(-1);
    if (!run || run.latest.day <= table.dueDay - table.recentDays) return [];
    const [observed, expected, since] = [figure(run.latest.observed), figure(run.latest.expected), dateOf(run.since)];
    const what = column === null ? "rows" : `mean ${column}`;
    const description = `${what} ${observed < expected ? "fell" : "rose"} from about ${expected} to ${observed}, starting ${since}`;
    return [{ change: { urn: table.urn, column, since, observed, expected, description }, strength: run.strength }];
  };
  return [
    ...find(null, rowsFigure(scene, table), (level) => Math.round(Math.exp(level))),
    ...table.measures.flatMap((column) => {
      const mean = meanFigure(scene, table, column, units);
      return find(column, mean, (level) => (units[mean.id] ?? 1) * Math.sinh(level));
    }),
  ];
}
