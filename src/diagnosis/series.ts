import { DAY, DAY_MS } from "../base/dates.ts";
import type { DiagnosisSettings, TableSettings } from "../config/diagnosis.ts";
import type { Probe } from "../warehouse/probe.ts";
import type { DayProfile, Statistic } from "../warehouse/profile.ts";
import type { ColumnReading } from "../warehouse/sample.ts";
import type { TableSurvey } from "../warehouse/survey.ts";
import type { Learned } from "./baseline.ts";
import { type Due, nowOf } from "./due.ts";
import { settingsOf } from "./lineage/hop-kind.ts";
import { endsEarly, type LoadSchedule, learnSchedule, PERIOD_DAYS } from "./stats/schedule.ts";

/** A probed table as of the moment being judged. Later rows are ignored. Days are counted from 1970-01-01. */
export class TableSeries {
  readonly urn: string;
  readonly probe: Probe;
  readonly survey: TableSurvey;
  readonly settings: TableSettings;
  /** Seconds on the table's own clock. */
  readonly now: number;
  readonly today: number;
  readonly historyDays: number;
  readonly recentDays: number;
  /** The days that have rows, including today. */
  readonly days: DayProfile[];
  /** Days that have ended and were measured. None for a static table. */
  readonly periods: number[];
  /**
   * `ownSchedule` is learned from its history. `schedule` is the one it is judged by, which a baseline may have frozen.
   */
  readonly ownSchedule: LoadSchedule;
  readonly schedule: LoadSchedule;
  /** The load delay in seconds, if it is configured or learned. It is 0 when the as-of is a date. */
  readonly knownDelay: number | undefined;
  readonly #ended: Map<number, DayProfile>;

  /** History is counted back from `faultSince`: the first day of a fault in this table, or in the one that it feeds. */
  constructor(
    urn: string,
    probe: Probe,
    due: Due,
    config: DiagnosisSettings,
    { delayMs, baseline }: Learned = {},
    faultSince = baseline?.fault?.since,
  ) {
    this.urn = urn;
    this.probe = probe;
    this.survey = probe.survey;
    this.settings = settingsOf(urn, config);
    this.now = nowOf(due, probe.survey.zone);
    this.today = Math.floor(this.now / DAY);
    this.historyDays = Math.ceil(config.history / DAY_MS);
    this.recentDays = Math.ceil(config.recent / DAY_MS);
    const delay = "date" in due ? 0 : (this.settings.delay ?? delayMs);
    this.knownDelay = delay === undefined ? undefined : delay / 1000;
    this.days = probe.days.filter(({ day, first }) => day * DAY + first < this.now);
    const { settings, today, historyDays, recentDays } = this;
    const ended = this.days.filter(({ day }) => day < today);
    this.ownSchedule = learnSchedule({
      time: probe.survey.time,
      settings,
      days: ended,
      today,
      historyDays,
      recentDays,
    });
    const held = baseline?.rhythm;
    this.schedule =
      held && !settings.cadence && !["static", "unknown"].includes(held.cadence) ? held : this.ownSchedule;
    this.#ended = new Map(ended.map((day) => [day.day, day]));
    const from = Math.min(faultSince ?? today, this.dueDay - recentDays) - historyDays;
    const measured = ended.filter(({ day, columns }) => columns && (this.step > 1 || day >= from));
    this.periods = this.isStatic ? [] : measured.map(({ day }) => day);
  }

  get isStatic(): boolean {
    return this.schedule.cadence === "static";
  }

  /** Days from one period to the next. */
  get step(): number {
    return Math.round((PERIOD_DAYS[this.schedule.cadence] ?? 1) / (this.schedule.monthDays?.length ?? 1));
  }

  /** Until a delay is known it is one whole period: most tables load yesterday's data some time today. */
  get delay(): number {
    return this.knownDelay ?? this.step * DAY;
  }

  /** The last day whose rows must be there. */
  get dueDay(): number {
    return Math.floor((this.now - this.delay) / DAY) - 1;
  }

  /** The first day on which a bad period still counts as a fault. */
  get recentFrom(): number {
    const from = this.dueDay - this.recentDays + 1;
    return this.step > 1 ? Math.min(from, this.periods.findLast((day) => this.isSettled(day)) ?? from) : from;
  }

  /** The names of the columns that have these roles. The time column is left out: its faults show as missing rows. */
  columnsWith(...roles: ColumnReading["role"][]): string[] {
    const { columns, time } = this.survey;
    return columns.flatMap(({ name, role }) => (roles.includes(role) && name !== time?.column ? name : []));
  }

  /** The profile of a day that has ended, if it has rows. */
  on(day: number): DayProfile | undefined {
    return this.#ended.get(day);
  }

  /** A day's row count. Like the statistics below, it is NaN for a day that has no rows. */
  rows(day: number): number {
    return this.on(day)?.rows ?? Number.NaN;
  }

  stat(column: string, name: Statistic, day: number): number {
    return this.on(day)?.columns?.[column]?.[name] ?? Number.NaN;
  }

  nullShare(column: string, day: number): number {
    return 1 - this.stat(column, "count", day) / this.rows(day);
  }

  /** Whether all of a day's rows are in, so that its totals can be compared. */
  isSettled(day: number): boolean {
    const found = this.on(day);
    if (!found) return false;
    if (found !== this.days.at(-1)) return true;
    if (this.schedule.covers > 0) return day + this.schedule.covers <= this.dueDay;
    return !endsEarly(this.schedule, found) && (day <= this.dueDay || this.schedule.edges !== null || found.rows === 1);
  }
}
