import { groupBy, meanBy, range } from "es-toolkit";
import { describe, expect, it } from "vitest";
import { DAY, dateOf, HOUR, weekdayOf } from "../../src/base/dates.ts";
import { acceptTable } from "../../src/diagnosis/accept.ts";
import type { Baseline } from "../../src/diagnosis/baseline.ts";
import { checkTable } from "../../src/diagnosis/check.ts";
import { type Due, parseDue } from "../../src/diagnosis/due.ts";
import { AS_OF, type Damage, damage, shop, TODAY } from "./shop.ts";
import {
  type Chance,
  chanceFrom,
  diagnosisOf,
  factsOf,
  lineageOf,
  type Row,
  type Setting,
  type TableData,
  urnOf,
} from "./world.ts";

const time = (seconds: number) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
const pastDays = (count: number, ago = 0) => range(TODAY - ago - count + 1, TODAY - ago + 1);
const on = (ago: number): Due => ({ date: dateOf(TODAY - ago) });
const rule = (settings: object): Setting => ({ diagnosis: { tables: [{ match: "t", ...settings }] } });

// Each table has its own generator, so that no case's rows depend on which cases were built before it.
const daily = (days: number[], more: Partial<TableData> = {}, chance = chanceFrom(1)): TableData => ({
  name: "t",
  columns: { day: "DATE", level: "REAL" },
  rows: days.map((day) => ({ day: dateOf(day), level: 10 + chance.normal() })),
  ...more,
});
const events = (days: number[], perDay: number, more: (day: number, chance: Chance) => Row = () => ({})): TableData => {
  const chance = chanceFrom(1);
  const rows = days.flatMap((day) =>
    range(chance.poisson(perDay)).map(() => ({
      at: time(day * DAY + Math.floor(chance.uniform() * DAY)),
      ...more(day, chance),
    })),
  );
  return {
    name: "t",
    columns: Object.fromEntries(Object.keys(rows[0]).map((name) => [name, ""])),
    rows,
    catalog: { columns: [] },
  };
};
const hourly = (hours: number[], chance = chanceFrom(1)): TableData => ({
  name: "t",
  columns: { hour: "TIMESTAMP", level: "REAL" },
  rows: hours.map((hour) => ({ hour: time(hour * HOUR), level: 10 + chance.normal() })),
});
const until = (table: TableData, moment: string) => ({ ...table, rows: table.rows.filter((row) => row.at < moment) });

async function check(table: TableData, due: Due | string = AS_OF, setting?: Setting) {
  const facts = await factsOf([table], typeof due === "string" ? parseDue(due) : due, setting);
  return checkTable(lineageOf([table]).tables[0], facts);
}
const outcomeOf = (result) => result.finding?.failureClass ?? result.status;

const weekdays = (days: number[]) => days.filter((day) => weekdayOf(day) < 5);
const allHours = range((TODAY - 30) * 24, (TODAY + 1) * 24);
const delayed = (hours: number): Setting => ({ learned: new Map([[urnOf("t"), { delayMs: hours * 3_600_000 }]]) });

describe("freshness", () => {
  const cases: [string, string, TableData, string?, Setting?][] = [
    ["yesterday's date at 21:00", "pass", daily(pastDays(60, 1)), "2026-06-18T21:00:00Z"],
    ["the day before yesterday, with no delay known", "pass", daily(pastDays(60, 2)), "2026-06-18T23:59:00Z"],
    ["the same, once a whole period has passed", "stale", daily(pastDays(60, 2)), "2026-06-19T00:01:00Z"],
    ["a morning load that is not due yet", "pass", daily(pastDays(60, 2)), "2026-06-18T06:50:00Z", delayed(7)],
    ["a morning load that is", "stale", daily(pastDays(60, 2)), "2026-06-18T07:10:00Z", delayed(7)],
    [
      "a configured delay, which outranks a learned one",
      "pass",
      daily(pastDays(60, 2)),
      "2026-06-18T07:10:00Z",
      { ...delayed(7), ...rule({ delay: "9h" }) },
    ],
    [
      "Tokyo's morning, which is the evening before in UTC",
      "stale",
      daily(pastDays(60, 2)),
      "2026-06-17T23:00:00Z",
      rule({ delay: "7h", time_zone: "Asia/Tokyo" }),
    ],
    ["weekdays, on a Sunday", "pass", daily(weekdays(pastDays(60, 4))), "2026-06-14"],
    ["weekdays, early on Monday", "pass", daily(weekdays(pastDays(60, 4))), "2026-06-15T08:00:00Z", delayed(1)],
    ["weekdays, without Monday", "stale", daily(weekdays(pastDays(60, 4))), "2026-06-15"],
    [
      "weekdays, on a holiday like earlier ones",
      "pass",
      daily(weekdays(pastDays(70, 1)).filter((day) => ![24, 48].includes(TODAY - day))),
    ],
    ["a listed holiday", "pass", daily(pastDays(60, 1)), AS_OF, rule({ holidays: [AS_OF] })],
    [
      "a first miss after an old outage",
      "stale",
      daily(pastDays(70, 1).filter((day) => TODAY - day < 20 || TODAY - day > 32)),
    ],
    ["weekly, six days on", "pass", daily(range(TODAY - 69, TODAY, 7))],
    ["weekly, seven days on", "stale", daily(range(TODAY - 70, TODAY, 7))],
    ["monthly", "pass", { ...daily([]), rows: range(1, 6).map((month) => ({ day: `2026-0${month}-01`, level: 1 })) }],
    [
      "monthly, without last month",
      "stale",
      { ...daily([]), rows: range(1, 5).map((month) => ({ day: `2026-0${month}-01`, level: 1 })) },
    ],
    ["a trickle that pauses for two days", "pass", events(pastDays(70, 2), 0.8)],
    ["a trickle that has stopped", "stale", events(pastDays(70, 30), 2)],
    ["a table that stopped two years ago", "stale", daily(pastDays(60, 730))],
    ["a large one", "stale", events(pastDays(60, 730), 60)],
    ["one that is declared static", "pass", daily(pastDays(60, 730)), AS_OF, rule({ cadence: "static" })],
    ["rows after the as-of date, and none on it", "stale", daily([...pastDays(60, 2), TODAY + 1, TODAY + 900])],
    ["only rows after the as-of date", "unknown", daily(pastDays(20, -30))],
    ["three days of history", "unknown", daily(pastDays(3))],
    ["one day, as after a truncation", "unknown", events(pastDays(1), 100)],
    ["events that broke off at dawn", "stale", until(events(pastDays(40), 200), `${AS_OF} 05`)],
    ["events loaded by another zone's days", "pass", until(events(pastDays(40), 200), `${AS_OF} 15`)],
    ["a half-full today", "pass", until(events(pastDays(40), 200), `${AS_OF} 05`), "2026-06-18T05:30:00Z", delayed(0)],
    ["hourly and current", "pass", hourly(allHours.slice(0, -14)), "2026-06-18T11:30:00Z"],
    ["hourly, three hours behind", "stale", hourly(allHours.slice(0, -14)), "2026-06-18T14:00:00Z"],
    ["hourly rows that load a day at a time", "pass", hourly(allHours.slice(0, -24)), "2026-06-18T14:00:00Z"],
    ["hourly, with two hours missing", "pass", hourly(allHours.toSpliced(-30, 2))],
    ["hourly, with half a day missing", "empty_load", hourly(allHours.toSpliced(-44, 14))],
    [
      "times that cannot be read",
      "unknown",
      { ...daily([]), columns: { sale_date: "TEXT" }, rows: [{ sale_date: "06/18/2026" }] },
    ],
    ["a lookup with no time column", "pass", { name: "t", columns: { code: "TEXT" }, rows: [{ code: "a" }] }],
    ["a time_column that does not exist", "unknown", daily(pastDays(60)), AS_OF, rule({ time_column: "when" })],
  ];
  it.each(cases)("of %s is %s", async (_name, outcome, table, due, setting) => {
    expect(outcomeOf(await check(table, due, setting))).toBe(outcome);
  });

  it("gives a guard its figures, and the period whose arrival it can watch", async () => {
    expect(await check(daily(pastDays(60, 2)), "2026-06-18T08:00:00Z", delayed(7))).toMatchObject({
      evidence: { hours_since_last_load: 32, threshold_hours: 31 },
      latestPeriod: { date: "2026-06-16", endsAt: Date.parse("2026-06-17T00:00:00Z") },
    });
  });

  it("does not blame a table for waiting on an input that is not due", async () => {
    const tables = [daily(pastDays(60, 2), { name: "raw" }), daily(pastDays(60, 2), { inputs: ["raw"] })];
    expect((await diagnosisOf(tables, parseDue("2026-06-18T08:00:00Z"), delayed(7))).verdict).toBe(
      "real_world_anomaly",
    );
  });

  it("blames the first to break in a cycle", async () => {
    const tables = [
      daily(pastDays(60, 3), { name: "a", inputs: ["b"] }),
      daily(pastDays(60, 2), { name: "b", inputs: ["a"] }),
    ];
    expect(await diagnosisOf(tables, on(0))).toMatchObject({ culpritUrn: urnOf("a"), symptoms: [urnOf("b")] });
  });
});

describe("the schema", () => {
  const listing = (...columns: [string, string][]) =>
    daily(pastDays(60), { catalog: { columns: columns.map(([name, type]) => ({ name, type })) } });
  it.each([
    ["another case and spelling", "pass", listing(["LEVEL", "NUMBER(38,4)"], ["day", "VARCHAR(10)"])],
    ["a field inside a column", "pass", listing(["level.value", "INT"])],
    ["a dropped column", "schema_change", listing(["tax", "REAL"])],
    ["text that has become a number", "schema_change", listing(["level", "VARCHAR(20)"])],
  ])("with %s is %s", async (_name, outcome, table) => {
    expect(outcomeOf(await check(table))).toBe(outcome);
  });

  it("that has lost thousands of columns is blamed, and the last finding counts the rest", async () => {
    const table = listing(...range(5000).map((n): [string, string] => [`lost_${n}`, "REAL"]));
    const { culpritUrn, evidence } = await diagnosisOf([table], on(0));
    const { findings } = evidence.find(({ urn }) => urn === urnOf("t"));
    expect([culpritUrn, findings.length]).toEqual([urnOf("t"), 50]);
    expect(findings.at(-1).description).toMatch(/and differs from the catalog in 4,?950 more columns$/);
  });
});

describe("values", () => {
  it("lets a column be filled in over the following days", async () => {
    const table = events(pastDays(60), 150, (day, chance) => ({
      rating: chance.uniform() < 0.95 - 0.15 * (TODAY - day) ? null : 4,
    }));
    expect(outcomeOf(await check(table))).toBe("pass");
  });

  it("does not take identifiers and codes for distributions", async () => {
    const raw = { ...events(pastDays(60), 50, (_, chance) => ({ fare: 5 + chance.uniform() })), name: "raw" };
    const codes = (row: Row) => (row.at < AS_OF ? 1 : 5000);
    const rows = raw.rows.map((row) => ({
      ...row,
      batchId: codes(row),
      status_code: codes(row),
      is_holiday: codes(row),
    }));
    const table = {
      name: "t",
      inputs: ["raw"],
      columns: { ...raw.columns, batchId: "INT", status_code: "INT", is_holiday: "INT" },
      rows,
    };
    expect((await diagnosisOf([raw, table], on(0))).summary).toContain("The pipeline is sound");
  });

  it("does not blame a filter for keeping out a flood of junk, or one absurd value", async () => {
    const table = { ...events(pastDays(60), 100, (_, chance) => ({ fare: 5 + chance.uniform() })), inputs: ["raw"] };
    const junk = events(pastDays(2), 200, (_, chance) => ({ fare: chance.uniform() })).rows;
    const raw = {
      ...table,
      name: "raw",
      inputs: [],
      rows: [...table.rows, ...junk, { at: `${dateOf(TODAY - 4)} 10:00:00`, fare: 1e7 }],
    };
    expect((await diagnosisOf([raw, table], on(0))).summary).toContain("The pipeline is sound");
  });

  it("does not blame a weekly summary for a week that is still open, or for a change in mid-week", async () => {
    const raw = {
      ...events(pastDays(70), 40, (day, chance) => ({ day, fare: (day > TODAY - 9 ? 20 : 5) + chance.uniform() })),
      name: "raw",
    };
    const rows = Object.entries(groupBy(raw.rows, ({ day }) => dateOf(day - weekdayOf(day))))
      .slice(1)
      .map(([week_start, week]) => ({ week_start, trips: week.length, avg_fare: meanBy(week, ({ fare }) => fare) }));
    const table = { name: "t", inputs: ["raw"], columns: { week_start: "DATE", trips: "INT", avg_fare: "REAL" }, rows };
    expect((await diagnosisOf([{ ...raw, columns: { at: "", fare: "" } }, table], on(0))).verdict).toBe(
      "real_world_anomaly",
    );
  });

  it("does not blame a table for a price rise in an input that keeps only a week", async () => {
    const table = {
      ...events(pastDays(60), 60, (day, chance) => ({ fare: (day === TODAY ? 20 : 5) + chance.uniform() })),
      inputs: ["raw"],
    };
    const raw = { ...table, name: "raw", inputs: [], rows: table.rows.filter(({ at }) => at > dateOf(TODAY - 6)) };
    expect((await diagnosisOf([raw, table], on(0))).summary).toContain("The pipeline is sound");
  });

  it("blames a dimension whose declared key repeats", async () => {
    const rows = [1, 2, 2].map((id) => ({ zone_id: id }));
    expect(
      outcomeOf(await check({ name: "t", columns: { zone_id: "INT" }, rows, catalog: { key: ["zone_id"] } })),
    ).toBe("duplication");
  });
});

describe("a baseline that is handed back", () => {
  const LASTING = 120;
  /** Probes once, then checks `orders` on each given day as a guard would. */
  async function guard(fault: Damage | undefined, seed = 5) {
    const data = shop({ seed, volume: 90, days: 200, faults: fault && { orders: fault } }).slice(0, 2);
    const facts = await factsOf(data, on(0), { first: on(LASTING + 5) });
    const orders = lineageOf(data).tables[1];
    const at = (ago: number, baseline?: Baseline) => {
      const stored = baseline && JSON.parse(JSON.stringify(baseline));
      return [orders, { ...facts, due: on(ago), learned: new Map([[orders.urn, { baseline: stored }]]) }] as const;
    };
    const run = (agos: number[], first?: Baseline) => {
      let baseline = first;
      const outcomes = agos.map((ago) => {
        const result = checkTable(...at(ago, baseline));
        baseline = result.baseline;
        return outcomeOf(result);
      });
      return { outcomes: [...new Set(outcomes)], baseline };
    };
    return { run, at, facts };
  }
  const faults: [string, Damage][] = [
    ["stale", damage.stall(LASTING)],
    ["null_spike", damage.blank("qty", 0.5, LASTING)],
    ["volume_loss", damage.lose(0.45, LASTING)],
    ["duplication", damage.repeat(0.5, LASTING)],
    ["distribution_shift", damage.scale("price_cents", 100, LASTING)],
  ];

  it.each(faults)(
    "keeps %s failing for four months, until it is accepted or the table is rebuilt",
    async (failureClass, fault) => {
      const { run, at } = await guard(fault);
      const before = run([LASTING + 1, LASTING]);
      const during = run(range(LASTING - 2, -1, -2), before.baseline);
      expect([before.outcomes, during.outcomes]).toEqual([["pass"], [failureClass]]);
      expect(during.baseline).toMatchObject({ ...before.baseline, fault: { since: TODAY - LASTING + 1 } });
      expect(run(range(100, -1, -4), acceptTable(...at(100, before.baseline), 0)).outcomes).toEqual(["pass"]);
      expect((await guard(undefined, 6)).run([0, 0], during.baseline).outcomes).toEqual(["pass"]);
    },
  );

  it("follows a growing table, and never learns a fault that is over", async () => {
    const earlier: Damage = (rows) =>
      rows.map((row) => (row.ago < 100 && row.ago >= 40 ? { ...row, price_cents: row.price_cents * 100 } : row));
    const { run } = await guard(earlier);
    expect(run(range(33, -1, -1), run(range(LASTING, 33, -3)).baseline).outcomes).toEqual(["pass"]);
  });

  it("still notices a new fault after an old one was accepted", async () => {
    const { run, at } = await guard((rows, luck) =>
      damage.blank("qty", 0.6, 2)(damage.scale("price_cents", 100, 12)(rows, luck), luck),
    );
    expect(run([9, 5, 0], acceptTable(...at(10), 0)).outcomes).toEqual(["pass", "null_spike"]);
  });

  it("is not cleared by an input that can no longer be probed", async () => {
    const { run, at, facts } = await guard(damage.lose(0.5, 3));
    const [table, given] = at(0, run([5]).baseline);
    const observations = new Map(facts.observations).set(table.inputs[0], {
      unprobed: { why: "down", configure: null },
    });
    expect(checkTable(table, { ...given, observations }).status).toBe("unknown");
  });

  it("shows that a table with one day left was truncated", async () => {
    const { baseline } = await check(events(pastDays(60, 1), 40), on(1));
    const result = await check(events(pastDays(1), 40), on(0), { learned: new Map([[urnOf("t"), { baseline }]]) });
    expect(outcomeOf(result)).toBe("empty_load");
  });
});
