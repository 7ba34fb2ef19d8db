import { range } from "es-toolkit";
import { DAY, dateOf, HOUR, instantOf } from "../base/dates.ts";
import type { Baseline } from "./baseline.ts";
import type { Period } from "./diagnosis.ts";
import { rowsFigure } from "./figures.ts";
import { ownChance } from "./findings/freshness.ts";
import { loadedHours } from "./findings/hourly.ts";
import { centerOn } from "./norm.ts";
import { endsEarly, PERIOD_DAYS } from "./rhythm.ts";
import type { Scene, Sight } from "./scene.ts";

const CHART_DAYS = 28;

export function latestPeriodOf(table: Sight): { date: string; endsAt: number } | null {
  const { rhythm, days, now, probe } = table;
  const ends = rhythm.hours
    ? loadedHours(table).map((hour) => (hour + 1) * HOUR)
    : days
        .filter((day) => day !== days.at(-1) || !endsEarly(rhythm, day))
        .map(({ day }) => (day + rhythm.covers + 1) * DAY);
  const end = ends.findLast((one) => one <= now);
  if (table.isStatic || end === undefined) return null;
  return { date: dateOf(Math.ceil(end / DAY) - 1), endsAt: instantOf(end, probe.zone) };
}

export function chartOf(scene: Scene, { norms }: Baseline): Period[] {
  const { table } = scene;
  if (table.isStatic) return [];
  const norm = norms[rowsFigure(scene, table).id];
  const step = PERIOD_DAYS[table.rhythm.cadence];
  return range(table.today - CHART_DAYS * (step ? 3 : 1), table.today)
    .filter((day) => table.on(day) ?? (!step && day <= table.dueDay && ownChance(table, day) < 1))
    .map((day) => ({
      date: dateOf(day),
      rows: table.on(day)?.rows ?? 0,
      expected: norm ? Math.round(Math.exp(centerOn(norm, day))) : null,
    }));
}
