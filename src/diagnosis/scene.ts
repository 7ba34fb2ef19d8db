import { sumBy } from "es-toolkit";
import { DAY, DAY_MS } from "../base/dates.ts";
import type { DiagnosisSettings, TableSettings } from "../config/diagnosis.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Probe } from "../warehouse/probe.ts";
import type { Day, Values } from "../warehouse/profile.ts";
import { type Due, nowOf } from "./due.ts";
import { settingsOf } from "./lineage/hop-kind.ts";
import type { Table } from "./lineage/tables.ts";
import { endsEarly, learnRhythm, PERIOD_DAYS, type Rhythm } from "./rhythm.ts";

/** A probed table as it stood at the moment being judged. Later rows do not exist. */
export class Sight {
  readonly urn: string;
  readonly probe: Probe;
  readonly settings: TableSettings;
  /** Seconds on the table's own clock. */
  readonly now: number;
  readonly today: number;
  readonly historyDays: number;
  readonly recentDays: number;
  /** Days with rows, the open one included. */
  readonly days: Day[];
  /** What its history shows, and what it is held to. They differ when a baseline is frozen. */
  readonly ownRhythm: Rhythm;
  readonly rhythm: Rhythm;
  /** Seconds, if stated, learned or made 0 by an explicit date. */
  readonly knownDelay: number | undefined;
  readonly #ended: Map<number, Day>;
  readonly #positions: Map<string, number>;

  constructor(urn: string, probe: Probe, due: Due, config: DiagnosisSettings, delayMs?: number, rhythm?: Rhythm) {
    this.urn = urn;
    this.probe = probe;
    this.settings = settingsOf(urn, config);
    this.now = nowOf(due, probe.zone);
    this.today = Math.floor(this.now / DAY);
    this.historyDays = Math.ceil(config.history / DAY_MS);
    this.recentDays = Math.ceil(config.recent / DAY_MS);
    const delay = "date" in due ? 0 : (this.settings.delay ?? delayMs);
    this.knownDelay = delay === undefined ? undefined : delay / 1000;
    this.days = probe.days.filter(({ day, first }) => day * DAY + first < this.now);
    const ended = this.days.filter(({ day }) => day < this.today);
    const { settings, today, historyDays, recentDays } = this;
    this.ownRhythm = learnRhythm({ name: nameOf(urn), probe, settings, days: ended, today, historyDays, recentDays });
    const keeps = rhythm && !settings.cadence && !["static", "unknown"].includes(rhythm.cadence);
    this.rhythm = keeps ? rhythm : this.ownRhythm;
    const periods = this.isStatic ? merged(this.days, today - 1) : ended;
    this.#ended = new Map(periods.map((day) => [day.day, day]));
    this.#positions = new Map(probe.columns.map(({ name }, position) => [name, position]));
  }

  get isStatic(): boolean {
    return this.rhythm.cadence === "static";
  }

  /** Days from one period to the next. */
  get step(): number {
    return PERIOD_DAYS[this.rhythm.cadence] ?? 1;
  }

  /** Until a delay is known it is one whole period: most tables load yesterday's data some time today. */
  get delay(): number {
    return this.knownDelay ?? this.step * DAY;
  }

  /** The last day whose rows must be there. */
  get dueDay(): number {
    return Math.floor((this.now - this.delay) / DAY) - 1;
  }

  /** Days that have ended and were measured. A static table is one period, dated yesterday. */
  get periods(): number[] {
    return [...this.#ended.values()].filter(({ values }) => values.length > 0).map(({ day }) => day);
  }

  get measures(): string[] {
    return this.probe.columns.filter(({ role }) => role === "measure").map(({ name }) => name);
  }

  on(day: number): Day | undefined {
    return this.#ended.get(day);
  }

  values(column: string, day: number): Values | undefined {
    return this.on(day)?.values[this.#positions.get(column) ?? -1];
  }

  /** Whether all of a day's rows are in, so that its totals can be compared. */
  isSettled(day: number): boolean {
    const found = this.on(day);
    if (!found) return false;
    if (found !== this.days.at(-1)) return true;
    if (this.rhythm.covers > 0) return day + this.rhythm.covers <= this.dueDay;
    return !endsEarly(this.rhythm, found) && (day <= this.dueDay || this.rhythm.edges !== null || found.rows === 1);
  }
}

function merged(days: Day[], day: number): Day[] {
  const [first] = days;
  if (!first) return [];
  const total = (of: (day: Day) => number): number => sumBy(days, of);
  const values = days.every((one) => one.values.length > 0)
    ? first.values.map((_, n) => ({ count: total((one) => one.values[n]?.count ?? 0), mean: null, deviation: null }))
    : [];
  const counts = {
    rows: total((one) => one.rows),
    repeats: total((one) => one.repeats),
    copies: total((one) => one.copies),
  };
  return [{ ...first, day, values, ...counts }];
}

/** A table with its inputs: all that one judgement looks at. */
export interface Scene {
  catalog: Table;
  table: Sight;
  /** Probed inputs that have periods of their own. None for a root. */
  inputs: Sight[];
  /** Probed inputs that have none, such as dimensions. */
  lookups: Sight[];
  /** Some input has periods, whether or not the table has. */
  fedRegularly: boolean;
  /** Inputs that could not be probed. The table may be only passing on what they gave it. */
  unseen: string[];
}
