import { range } from "es-toolkit";
import { DateTime } from "luxon";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { DAY, dateOf, HOUR } from "../../src/base/dates.ts";
import { ENGINE_OF_SCHEME, schemeOf } from "../../src/config/warehouses.ts";
import { checkTests } from "./checks.ts";
import { recomputationTest } from "./recomputation.ts";
import { connectTo, createTable, type Rig, SLOW_QUERY, SPAN, type Types } from "./rig.ts";

const utc = (seconds: number) => DateTime.fromSeconds(seconds, { zone: "utc" });
const sqlTime = (seconds: number) => utc(seconds).toFormat("yyyy-MM-dd HH:mm:ss");
const countsOf = (days: { day: number; rows: number }[]) =>
  Object.fromEntries(days.map(({ day, rows }) => [dateOf(day), rows]));

/** Every 41 minutes from before the span's last twelve days until after them. */
const MOMENTS = range((SPAN.through - 12) * DAY, (SPAN.through + 3) * DAY, 41 * 60);

function expectedCounts(zone: string) {
  const dates = MOMENTS.map((seconds) => utc(seconds).setZone(zone).toISODate()).filter(
    (date) => date <= dateOf(SPAN.through),
  );
  return Object.fromEntries([...new Set(dates)].map((date) => [date, dates.filter((one) => one === date).length]));
}

/** How a time is stored, and whether it is an instant, which a zone moves to another day. */
const ENCODINGS: [string, keyof Types, (seconds: number, n: number) => unknown, boolean][] = [
  ["date", "date", (s) => utc(s).toISODate(), false],
  ["wall time", "wall", sqlTime, false],
  ["instant", "instant", sqlTime, true],
  ["text date", "text", (s) => utc(s).toISODate(), false],
  ["text with a space", "text", sqlTime, false],
  ["text with Z", "text", (s) => utc(s).toISO(), true],
  [
    "text with mixed offsets",
    "text",
    (s, n) =>
      utc(s)
        .setZone(["UTC+5:30", "UTC-8", "UTC+13"][n % 3])
        .toISO(),
    true,
  ],
  [
    "text with short offsets",
    "text",
    (s, n) => (n % 2 ? `${sqlTime(s + 9 * HOUR)}+09` : `${sqlTime(s - 3.5 * HOUR)}-0330`),
    true,
  ],
  ["epoch seconds", "integer", (s) => s, true],
  ["epoch seconds as text", "text", (s) => String(s), true],
  ["epoch seconds with fractions", "float", (s) => s + 0.25, true],
  ["epoch milliseconds", "integer", (s) => s * 1000, true],
  ["epoch microseconds", "integer", (s) => BigInt(s) * 1_000_000n, true],
  ["epoch nanoseconds", "integer", (s) => BigInt(s) * 1_000_000_000n, true],
  ["yyyymmdd", "integer", (s) => Number(utc(s).toFormat("yyyyMMdd")), false],
  ["yyyymmdd as text", "text", (s) => utc(s).toFormat("yyyyMMdd"), false],
  ["Julian days", "float", (s) => s / DAY + 2_440_587.5, false],
];

/** What every engine must do alike. One that shares its SQL with another is tested only for its connection and results. */
export function warehouseSuite<Started extends Rig>(
  start: () => Promise<Started>,
  { sharesSql = false } = {},
): () => Started {
  let rig: Started;
  let warehouse: ReturnType<typeof connectTo>;
  beforeAll(async () => {
    rig = await start();
    warehouse = connectTo(rig);
    await createTable(
      rig,
      "digits",
      { n: "integer" },
      range(3000).map((n) => [n]),
    );
  }, 300_000);
  afterAll(async () => {
    await warehouse?.close();
    await rig?.stop();
  });
  const lastDays = range(SPAN.through - 9, SPAN.through + 1).map(dateOf);

  it("counts nulls and averages numbers however they are stored, and not identifiers", async () => {
    const columns = {
      day: "date",
      zone_id: "integer",
      fare: "decimal",
      toll: "text",
      km: "float",
      note: "text",
      paid: "boolean",
    } as const;
    const rows = lastDays.flatMap((day) => [
      [day, 1, 10.25, "1.5", 2, "a", true],
      [day, 2, 20.75, " 2.5e0", null, "", false],
      [day, 3, null, day === lastDays[9] ? "n/a" : null, 4, null, null],
    ]);
    await createTable(rig, "amounts", columns, rows);
    const { survey, days } = await warehouse.probe("amounts");
    expect(survey.columns.map(({ role }) => role)).toEqual([
      "time",
      "label",
      "measure",
      "measure",
      "measure",
      "label",
      "label",
    ]);
    expect(days.at(-1)?.columns).toMatchObject({
      day: { count: 3, mean: SPAN.through },
      zone_id: { count: 3 },
      fare: { count: 2, mean: 15.5, deviation: 5.25 },
      toll: { count: 2, mean: 2, deviation: 0.5 },
      km: { count: 2, mean: 3, deviation: 1 },
      note: { count: 1 },
      paid: { count: 2 },
    });
    expect(days.at(-1)?.columns?.zone_id).not.toHaveProperty("mean");
  });

  it("counts rows by label, tells labels apart by case, and names only common ones in columns that may be named", async () => {
    const labels = [...range(120).map(() => "north"), ...range(101).map(() => "North"), ...range(99).map(() => "rare")];
    await createTable(
      rig,
      "regions",
      { day: "date", region: "text", secret: "text" },
      labels.map((label) => [lastDays[0], label, label]),
    );
    const { days, names } = await warehouse.probe("regions", { mayName: (column) => column !== "secret" });
    const counts = days[0].labels?.region ?? {};
    expect(
      Object.entries(counts)
        .map(([id, rows]) => `${names.region[id]} ${rows}`)
        .sort(),
    ).toEqual(["North 101", "north 120", "undefined 99"]);
    expect([days[0].labels?.secret, names.secret]).toEqual([counts, {}]);
  });

  it("tells an empty table from one with no time column, and both from one that is not there", async () => {
    await createTable(rig, "truncated", { day: "date", n: "integer" }, []);
    expect(await warehouse.probe("truncated")).toMatchObject({ survey: { empty: true }, days: [] });
    expect(await warehouse.probe("digits")).toMatchObject({
      survey: { empty: false, time: null },
      total: { rows: 3000 },
    });
    expect(await warehouse.failure("absent")).toContain("no such table");
  });

  it("stops a slow query in the engine, and goes on working", async () => {
    await rig.run(`CREATE VIEW slow AS ${rig.slowQuery ?? SLOW_QUERY}`);
    const hasty = connectTo(rig, { timeout: rig.shortTimeout ?? "3s" });
    onTestFinished(hasty.close);
    expect(await hasty.failure("slow")).toMatch(/stopped after|timeout|max_statement_time/);
    if (rig.busy) await vi.waitFor(async () => expect(await rig.busy?.()).toBe(0), 30_000);
    expect((await hasty.probe("digits")).total?.rows).toBe(3000);
  });

  it("runs no more queries at once than it may", async () => {
    const counted = await counting(rig, { concurrency: 2 });
    await Promise.all(range(6).map(() => counted.warehouse.probe("digits")));
    expect(counted.most()).toBe(2);
  });

  if (sharesSql) return () => rig;

  recomputationTest(() => rig);
  checkTests(() => rig);

  it.each(ENCODINGS)(
    "reads days from %s, in UTC and across a change of clocks",
    async (name, type, store, isInstant) => {
      const table = `t_${name.toLowerCase().replaceAll(" ", "_")}`;
      await createTable(
        rig,
        table,
        { seen_at: type },
        MOMENTS.map((seconds, n) => [
          type === "instant" ? `${store(seconds, n)}${rig.instantSuffix ?? ""}` : store(seconds, n),
        ]),
      );
      expect(countsOf((await warehouse.probe(table)).days)).toEqual(expectedCounts("utc"));
      const local = await warehouse.probe(table, { settings: { time_zone: "America/New_York" } });
      expect(countsOf(local.days)).toEqual(expectedCounts(isInstant ? "America/New_York" : "utc"));
    },
  );

  it("counts zeros, negatives and absurd values, and keeps the absurd ones out of the mean", async () => {
    await createTable(
      rig,
      "signs",
      { day: "date", x: "float" },
      [0, -Math.E, Math.E ** 3, 1e300].map((x) => [lastDays[0], x]),
    );
    expect((await warehouse.probe("signs")).days[0].columns?.x).toMatchObject({
      count: 4,
      zeros: 1,
      negatives: 1,
      invalid: 1,
      mean: expect.closeTo((Math.E ** 3 - Math.E) / 3),
      logMean: expect.closeTo(2),
      logDeviation: expect.closeTo(1),
    });
  });

  it.each([
    ["day-first", "dd/MM/yyyy"],
    ["month-first", "M/d/yyyy"],
    ["dotted", "d.M.yyyy HH:mm"],
    ["year-first", "yyyy/MM/dd"],
  ])("reads %s text dates", async (name, format) => {
    const table = `typed_${name.replace("-", "_")}`;
    await createTable(
      rig,
      table,
      { placed: "text" },
      MOMENTS.map((seconds) => [utc(seconds).toFormat(format)]),
    );
    expect(countsOf((await warehouse.probe(table)).days)).toEqual(expectedCounts("utc"));
  });

  it("does not guess the order of text dates that fit both, and takes a setting", async () => {
    await createTable(rig, "either_way", { placed: "text" }, [["02/03/2026"], ["04/03/2026"]]);
    expect((await warehouse.probe("either_way")).survey).toMatchObject({
      time: null,
      columns: [{ unreadableTime: "ambiguous" }],
    });
    const told = await warehouse.probe("either_way", { settings: { date_order: "day_first" } });
    expect(countsOf(told.days)).toEqual({ "2026-03-02": 1, "2026-03-04": 1 });
  });

  it("counts repeats of an identifier, also on a later day, and of an aggregate's guessed key", async () => {
    const trips = lastDays.flatMap((day, n) => range(10).map((trip) => [n * 10 + trip, day]));
    await createTable(rig, "trips", { trip_id: "integer", day: "date" }, [
      ...trips,
      [99, lastDays[9]],
      [3, lastDays[9]],
      [null, lastDays[9]],
      [null, lastDays[9]],
    ]);
    const detail = await warehouse.probe("trips");
    expect(detail.survey.key).toMatchObject({ origin: "identifier", columns: ["trip_id"] });
    expect(detail.days.slice(-2).map(({ repeats = 0, copies = 0 }) => [repeats, copies])).toEqual([
      [0, 0],
      [2, 1],
    ]);

    const zones = lastDays.flatMap((day) => ["north", "south"].map((zone) => [day, zone, 5]));
    await createTable(rig, "by_zone", { day: "date", zone: "text", trips: "integer" }, [
      ...zones,
      [lastDays[9], "north", 6],
    ]);
    const summary = await warehouse.probe("by_zone");
    expect(summary.survey.key).toMatchObject({ origin: "guessed", columns: ["day", "zone"] });
    expect(summary.days.slice(-2).map(({ repeats = 0, copies = 0 }) => [repeats, copies])).toEqual([
      [0, 0],
      [1, 0],
    ]);
  });

  it("notes which hours have rows when times fall on the hour", async () => {
    await createTable(
      rig,
      "hours",
      { hour: "wall" },
      [0, 1, 23].map((hour) => [sqlTime(SPAN.through * DAY + hour * HOUR)]),
    );
    expect((await warehouse.probe("hours")).days).toMatchObject([
      { hours: range(24).map((hour) => Number([0, 1, 23].includes(hour))), onTheHour: true, first: 0, last: 23 * HOUR },
    ]);
  });

  it("finds the real spelling of a lower-cased name, and quotes it", async () => {
    const [table, column] = rig.plainNamesOnly ? ["Order", "select"] : ['Order "Lines"; --', 'it\'s `net` "Price"?'];
    await createTable(rig, table, { orderDate: "date", [column]: "float" }, [[lastDays[0], 2]]);
    const {
      survey: { time, columns },
      days,
    } = await warehouse.probe(table.toLowerCase());
    const [date, price] = ["orderDate", column].map((name) => (rig.foldsNames ? name.toLowerCase() : name));
    expect([time?.column, columns[1]?.name, days[0]?.columns?.[price].mean]).toEqual([date, price, 2]);
  });

  it("reads a column that is named like its table", async () => {
    await createTable(rig, "tip", { day: "date", tip: "float", s: "float" }, [[lastDays[0], 2, 3]]);
    expect((await warehouse.probe("tip")).days).toMatchObject([{ columns: { tip: { mean: 2 }, s: { mean: 3 } } }]);
  });

  it("chooses the column that follows the loads, on a view", async () => {
    const date = (day: number) => `CAST(${day} + n - 30 * FLOOR(n / 30) AS ${rig.types.float})`;
    const [today, century] = [2_440_587.5 + SPAN.through - 29, 2_440_587.5 + 3000];
    const columns = `${date(century)} AS birth_date, ${today + 29} + 0 * n AS loaded_at, ${date(today + 5)} AS ship_date, ${date(today)} AS order_date`;
    await rig.run(
      `CREATE VIEW several AS SELECT ${columns.replaceAll(rig.types.float, rig.types.float === "REAL" ? "REAL" : "DECIMAL(12,1)")} FROM digits`,
    );
    const counted = await counting(rig);
    const {
      survey: { time },
      days,
    } = await counted.warehouse.probe("several");
    expect([time?.column, days.length, counted.calls.length]).toEqual(["order_date", 30, 7]);
  });

  it("finds the last days of a large table that stopped before the span, and reads it whole only because it is small enough to be a dimension", async () => {
    await rig.run(`CREATE VIEW stopped AS SELECT ${(SPAN.from - 200) * DAY} + n * 864 AS created_at FROM digits`);
    const counted = await counting(rig);
    const { days } = await counted.warehouse.probe("stopped");
    expect([days.length, days.at(-1)?.day, days.at(-1)?.rows]).toEqual([30, SPAN.from - 171, 100]);
    const unbounded = counted.calls
      .slice(1)
      .filter((sql) => !/LIMIT 2000|created_at. >= \d+ AND .created_at. < \d+/.test(sql));
    expect(unbounded).toHaveLength(2);
  });

  it("probes 500 columns, and says how many it left", async ({ skip }) => {
    skip(Boolean(rig.slowWhenWide) && !process.env.VIGIL_TEST_WIDE);
    const columns = Object.fromEntries(range(505).map((n) => [`m${n}`, "float" as const]));
    await createTable(rig, "wide", { ...columns, day: "date" }, [[...range(505), lastDays[0]]]);
    const {
      survey: { unread, time },
      days,
    } = await warehouse.probe("wide");
    expect([unread, time?.column, days[0]?.columns?.m498.mean]).toEqual([6, "day", 498]);
  });

  return () => rig;
}

export async function connectorOf({ settings, engines }: Rig) {
  const kind = ENGINE_OF_SCHEME[schemeOf(settings.url)];
  return { kind, ...(await (engines?.[kind]?.() ?? import(`../../src/warehouse/engines/${kind}.ts`))) };
}

async function counting(rig: Rig, settings = {}) {
  const { kind, connect } = await connectorOf(rig);
  const calls: string[] = [];
  let [open, most] = [0, 0];
  const watched = (call) => (argument) => {
    calls.push(argument);
    most = Math.max(most, ++open);
    return call(argument).finally(() => open--);
  };
  const wrap = async (...given) => {
    const engine = await connect(...given);
    return { ...engine, describe: watched(engine.describe), query: watched(engine.query) };
  };
  const warehouse = connectTo({ ...rig, engines: { [kind]: async () => ({ connect: wrap }) } }, settings);
  onTestFinished(warehouse.close);
  return { warehouse, calls, most: () => most };
}

/** Sends SQL of our own through Vigil's connection. */
export async function queryAsVigil(rig: Rig, sql: string) {
  const engine = await (await connectorOf(rig)).connect({ ...rig.settings, timeout: 5000, concurrency: 1 }, "/");
  return engine.query(sql).finally(() => engine.close());
}
