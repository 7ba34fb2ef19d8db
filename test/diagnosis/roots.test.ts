import { range } from "es-toolkit";
import { describe, expect, it } from "vitest";
import { DAY, dateOf, dayOf, HOUR } from "../../src/base/dates.ts";
import { AS_OF, TODAY } from "./shop.ts";
import { chanceFrom, diagnosisOf, type Row, type TableData } from "./world.ts";

const COLUMNS = {
  ride_id: "INTEGER",
  at: "INTEGER",
  depot: "TEXT",
  km: "REAL",
  fare: "REAL",
  wait: "REAL",
  trip_time: "REAL",
  air_temp: "REAL",
};
const DEPOTS = ["north", "north", "north", "east", "east", "west"];
const BUSY_HOURS = [7, 7, 8, 8, 8, 9, 12, 13, 16, 17, 17, 18, 18, 19, 22];

/** Rides, of which about 4% are cancelled and have neither a wait nor a trip time. `ago` is days before the as-of date. */
function rides(change: (row: Row) => Row | Row[], { age = 3, today = TODAY, days = 70 } = {}): TableData {
  const { uniform, normal, poisson } = chanceFrom(11);
  const pick = (items) => items[Math.floor(uniform() * items.length)];
  const rows = range(days - 1, -1, -1).flatMap((ago) => {
    const [cancelled, weather] = [0.04 * Math.exp(0.6 * normal()), 60 + 3 * normal()];
    return range(poisson(300)).flatMap((n) => {
      const ran = uniform() > cancelled;
      const row = {
        ago,
        luck: uniform(),
        ride_id: (1000 - ago) * 1000 + n,
        at: (today - ago) * DAY + pick(BUSY_HOURS) * HOUR + Math.floor(uniform() * HOUR),
        depot: pick(DEPOTS),
        km: 5 * Math.exp(0.3 * normal()),
        fare: 12 * Math.exp(0.3 * normal()),
        wait: ran ? 1 + poisson(4) : null,
        trip_time: ran ? 20 * Math.exp(0.3 * normal()) : null,
        air_temp: weather + 3 * normal(),
      };
      return ago < age ? change(row) : row;
    });
  });
  return { name: "rides", columns: COLUMNS, rows };
}

const set = (values: (row: Row) => Row) => (row: Row) => ({ ...row, ...values(row) });
const keep = (kept: (row: Row) => boolean) => (row: Row) => (kept(row) ? [row] : []);
const judge = (table: TableData, diagnosis?: object, date = AS_OF) => diagnosisOf([table], { date }, { diagnosis });

describe("at a root", () => {
  it.each([
    ["move volume in all segments at once", keep(({ luck }) => luck < 0.3), "the number of rows fell"],
    [
      "make a known kind of row more common",
      set(({ luck }) => (luck < 0.5 ? { wait: null, trip_time: null } : {})),
      "the share of rows with no",
    ],
    ["shift values within reason", set(({ fare }) => ({ fare: fare * 1.4 })), "the mean of fare rose"],
    ["add a label", set(({ luck }) => (luck < 0.2 ? { depot: "south" } : {})), "no ongoing change"],
    ["thin a segment out", keep(({ depot, luck }) => depot !== "west" || luck < 0.2), "The pipeline is sound"],
  ])("the world can %s", async (_name, change, said) => {
    const { verdict, summary } = await judge(rides(change));
    expect([verdict, summary]).toEqual(["real_world_anomaly", expect.stringContaining(said)]);
  });

  it.each([
    [
      "drop a segment",
      keep(({ depot }) => depot !== "west"),
      "volume_loss",
      "has had no rows for depot west, usually 1",
    ],
    [
      "replace a label",
      set(({ depot }) => ({ depot: depot.replace("east", "EAST") })),
      "distribution_shift",
      "depot east, usually 33% of its rows, replaced by EAST",
    ],
    [
      "null a column apart from its companion",
      set(({ luck }) => (luck < 0.5 ? { wait: null } : {})),
      "null_spike",
      "wait null or empty",
    ],
    ["fill one", set(({ wait }) => ({ wait: wait ?? 5 })), "distribution_shift", "the nulls in wait"],
    ["turn kilometres into miles", set(({ km }) => ({ km: km / 1.609 })), "distribution_shift", "km at 0.6"],
    ["turn a price into cents", set(({ fare }) => ({ fare: fare * 100 })), "distribution_shift", "fare at"],
    [
      "turn Fahrenheit into Celsius",
      set(({ air_temp }) => ({ air_temp: (air_temp - 32) / 1.8 })),
      "distribution_shift",
      "in Celsius",
    ],
    ["freeze a column", set(() => ({ fare: 12 })), "distribution_shift", "fare frozen"],
    ["zero part of one", set(({ luck }) => (luck < 0.4 ? { km: 0 } : {})), "distribution_shift", "km at zero"],
    [
      "flip signs",
      set(({ fare, luck }) => ({ fare: luck < 0.3 ? -fare : fare })),
      "invalid_values",
      "negative values in fare",
    ],
    [
      "shift the day by whole hours",
      set(({ at }) => ({ at: at - 5 * HOUR })),
      "distribution_shift",
      "at 5 hours earlier",
    ],
  ])("only a pipeline can %s", async (_name, change, failureClass, said) => {
    const { culprit, summary } = await judge(rides(change));
    expect([culprit?.failureClass, culprit?.since, summary]).toEqual([
      failureClass,
      "2026-06-16",
      expect.stringContaining(said),
    ]);
    expect(culprit?.query).toContain("FROM `rides`");
  });

  it("one segment that changes its unit is blamed, with the factor and its share of the rows", async () => {
    const { summary } = await judge(rides(set(({ depot, fare }) => ({ fare: depot === "east" ? fare * 100 : fare }))));
    expect(summary).toMatch(/fare at about (9\d|10\d)\S* times its usual values in 3\d% of its rows/);
  });

  it("a few rows that all have a column's commonest value are not a frozen column", async () => {
    const seats = ({ ago, ride_id }) => (ago < 2 || ride_id % 7 > 0 ? 2 : 1 + (ride_id % 2) * 2);
    const table = rides((row) => (row.ride_id % 1000 < 30 + (row.ago % 9) ? { ...row, wait: seats(row) } : []), {
      age: 70,
    });
    expect((await judge(table)).verdict).toBe("real_world_anomaly");
  });

  it("a label that is replaced every few weeks, as a campaign is, may be replaced again", async () => {
    const campaign = set(({ ago, depot }) => ({
      depot: depot === "east" ? `offer ${Math.floor((ago + 17) / 20)}` : depot,
    }));
    expect((await judge(rides(campaign, { age: 70 }))).verdict).toBe("real_world_anomaly");
  });

  it("a column that was always negative is blamed for losing its sign", async () => {
    const west = rides(
      set(({ ago, km }) => ({ km: ago < 2 ? km : -km })),
      { age: 70 },
    );
    expect((await judge(west)).summary).toContain("positive values in km");
  });

  it("a shift of hours shows in a feed of a few rows an hour, and the feed passes without one", async () => {
    const thin = (hours) =>
      rides(({ at, ...row }) => (row.luck < 0.25 ? { ...row, at: at - (row.ago < 3 ? hours : 0) * HOUR } : []), {
        age: 70,
      });
    expect([(await judge(thin(5))).column, (await judge(thin(0))).verdict]).toEqual(["at", "real_world_anomaly"]);
  });

  it("a fault does not become normal by filling most of the history", async () => {
    const { culprit } = await judge(
      rides(
        set(({ fare }) => ({ fare: fare * 100 })),
        { age: 50 },
      ),
    );
    expect(culprit).toMatchObject({ column: "fare", since: dateOf(TODAY - 49) });
  });

  it("a shift of one hour is the clocks changing, when they do", async () => {
    const later = set(({ at }) => ({ at: at + HOUR }));
    const verdictOn = async (date) => (await judge(rides(later, { today: dayOf(date) }), undefined, date)).verdict;
    expect([await verdictOn("2025-11-04"), await verdictOn(AS_OF)]).toEqual(["real_world_anomaly", "pipeline_failure"]);
  });

  it("an all-clear does not lead with a dip that is over", async () => {
    const { summary, changes } = await judge(
      rides(
        keep(({ ago, luck }) => ago < 4 || luck < 0.3),
        { age: 6 },
      ),
    );
    expect([summary, changes[0]]).toMatchObject([expect.stringContaining("no ongoing change"), { ongoing: false }]);
  });
});

describe("a label is not named", () => {
  const lost = rides(keep(({ depot }) => depot !== "west"));
  it.each([
    ["if that is turned off", lost, { name_labels: false }],
    ["in a personal column", { ...lost, catalog: { personal: ["depot"] } }, undefined],
  ])("%s", async (_name, table, settings) => {
    const diagnosis = await judge(table, settings);
    expect(diagnosis.summary).toContain("no rows for one depot");
    expect(JSON.stringify(diagnosis)).not.toContain("west");
  });
});

describe("with no configuration", () => {
  it.each([2, -20])("a table that was written whole at one instant, %i days before, is a dimension", async (ago) => {
    const rows = range(60).map((n) => ({ area: `area ${n}`, agreed_at: (TODAY - ago) * DAY + 3 * HOUR, staff: n % 7 }));
    const plan = { name: "plan", columns: { area: "TEXT", agreed_at: "INTEGER", staff: "INTEGER" }, rows };
    expect((await judge(plan)).evidence.at(-1)).toMatchObject({ state: "sound", cadence: "static" });
  });

  it("a table's name does not clear it", async () => {
    const stopped = rides(() => [], { age: 40, days: 100 });
    const verdicts = ["calendar_events", "dim_rides", "bookings"].map(
      async (name) => (await judge({ ...stopped, name })).failureClass,
    );
    expect(await Promise.all(verdicts)).toEqual(["stale", "stale", "stale"]);
  });

  it.each([
    ["whose name states the wait", "returned_5d", "real_world_anomaly"],
    ["with any other name", "returned", "inconclusive"],
  ])("an outcome that is filled in five days late, %s, is not blamed", async (_name, column, verdict) => {
    const table = rides(
      set(({ ago, luck }) => ({ [column]: ago < 5 ? null : Number(luck < 0.3) })),
      { age: 70 },
    );
    expect((await judge({ ...table, columns: { ...COLUMNS, [column]: "INTEGER" } })).verdict).toBe(verdict);
  });

  it("a day without rows is a holiday if it was last year, a fault if it was not, and in doubt at a first Christmas", async () => {
    const daily = (days, closed) => ({
      name: "takings",
      columns: { day: "DATE", total: "REAL" },
      rows: range(dayOf("2025-12-27") - days, dayOf("2025-12-28"))
        .map((day) => ({ day: dateOf(day), total: 100 + (day % 17) }))
        .filter(({ day }) => !closed.test(day)),
    });
    const tables = [daily(400, /12-25/), daily(400, /2025-12-25/), daily(90, /12-25/)];
    const found = await Promise.all(tables.map((table) => judge(table, undefined, "2025-12-27")));
    expect(found.map(({ verdict }) => verdict)).toEqual(["real_world_anomaly", "pipeline_failure", "inconclusive"]);
    expect(found[2].nextStep).toContain("holidays: [2025-12-25]");
  });

  it("a dimension that was loaded twice is blamed, and one whose few labels repeat is not", async () => {
    const products = range(300).map((n) => ({ sku: `P${n}`, kind: `K${n % 5}` }));
    const twice = { name: "products", columns: { sku: "TEXT", kind: "TEXT" }, rows: [...products, ...products] };
    const found = await Promise.all([twice, { ...twice, columns: { kind: "TEXT" } }].map((table) => judge(table)));
    expect(found.map(({ failureClass }) => failureClass)).toEqual(["duplication", null]);
  });

  it("dates that fit both orders get a message", async () => {
    const rows = range(1, 12).map((day) => ({ placed: `${day}/06/2026` }));
    const { verdict, nextStep } = await judge({ name: "t", columns: { placed: "TEXT" }, rows });
    expect([verdict, nextStep]).toEqual(["inconclusive", expect.stringContaining("set date_order")]);
  });

  it("a table that DataHub knows only by name is not cleared", async () => {
    const { verdict, nextStep } = await judge({ ...rides((row) => row), catalog: { bare: true } });
    expect([verdict, nextStep]).toEqual(["inconclusive", expect.stringContaining("ingest its warehouse")]);
  });
});
