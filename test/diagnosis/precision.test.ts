import { groupBy, meanBy, range, sumBy } from "es-toolkit";
import { expect, it } from "vitest";
import { DAY, dateOf, weekdayOf } from "../../src/base/dates.ts";
import { AS_OF, type Damage, damage, TODAY } from "./shop.ts";
import { chanceFrom, diagnosisOf, type Row, type TableData, urnOf } from "./world.ts";

interface Plan {
  days?: number;
  perDay?: number;
  weekdays?: boolean;
  /** The world, over the last two days. */
  demand?: (zone: number) => number;
  price?: (zone: number) => number;
  keep?: (row: Row) => boolean;
  sameNames?: boolean;
  staging?: Damage;
  mart?: Damage;
}

/** Trips, a filter that renames their measures, and a summary by day. */
function pipeline({
  days = 28,
  perDay = 200,
  weekdays,
  demand,
  price,
  keep = () => true,
  sameNames,
  ...faults
}: Plan): TableData[] {
  const chance = chanceFrom(3);
  const open = range(days - 1, -1, -1).filter((ago) => !weekdays || weekdayOf(TODAY - ago) < 5);
  const trips = open.flatMap((ago) => {
    const level = (perDay / 10) * Math.exp(0.05 * chance.normal());
    return range(10).flatMap((zone) =>
      range(chance.poisson(level * ((ago < 2 && demand?.(zone)) || 1))).map(() => ({
        ago,
        at: (TODAY - ago) * DAY + Math.floor(chance.uniform() * DAY),
        zone,
        luck: chance.uniform(),
        miles: 3 * Math.exp(0.4 * chance.normal()),
        fare: 10 * Math.exp(0.4 * chance.normal()) * ((ago < 2 && price?.(zone)) || 1),
      })),
    );
  });
  const kept = trips.filter(keep).map((trip) => ({ ...trip, distance: trip.miles, charge: trip.fare }));
  const staged = faults.staging?.(kept, chance) ?? kept;
  const summary = Object.values(groupBy(staged, ({ ago }) => ago)).map((rows) => ({
    ago: rows[0].ago,
    day: dateOf(TODAY - rows[0].ago),
    length: meanBy(rows, ({ distance }) => distance),
    total_charge: sumBy(rows, ({ charge }) => charge),
  }));
  const labels = { at: "INTEGER", zone: "INTEGER" };
  const measures = { miles: "REAL", fare: "REAL" };
  return [
    { name: "raw", columns: { ...labels, ...measures }, rows: trips },
    {
      name: "staging",
      inputs: ["raw"],
      columns: { ...labels, ...(sameNames ? measures : { distance: "REAL", charge: "REAL" }) },
      rows: staged,
    },
    {
      name: "mart",
      inputs: ["staging"],
      columns: { day: "DATE", length: "REAL", total_charge: "REAL" },
      rows: faults.mart?.(summary, chance) ?? summary,
    },
  ];
}

const oneZone = (factor: number) => (zone: number) => (zone === 0 ? factor : 1);
const itsZone = ({ zone }: Row) => zone === 0;

it.each<[string, Plan]>([
  ["one zone's table when that zone falls quiet", { perDay: 500, keep: itsZone, demand: oneZone(0.1) }],
  ["a thin one that the same leaves with no rows", { perDay: 120, keep: itsZone, demand: oneZone(1e-9) }],
  ["one zone's table when that zone's prices double", { perDay: 500, keep: itsZone, price: oneZone(2) }],
  ["a minimum fare that a price cut takes trips under", { keep: ({ fare }) => fare > 6, price: () => 0.6 }],
])("does not blame %s", async (_name, plan) => {
  const { verdict, summary } = await diagnosisOf(pipeline(plan), { date: AS_OF });
  expect(verdict, summary).toBe("real_world_anomaly");
});

const lost = { staging: damage.lose(0.7, 2) };
it.each<[string, Plan, string, string, string?]>([
  ["a gap in two weeks of history", { days: 14, mart: damage.skip(2) }, "mart", "empty_load"],
  ["one in two weeks of weekdays", { days: 14, weekdays: true, mart: damage.skip(2) }, "mart", "empty_load"],
  [
    "a loss from a sample of a tenth",
    { perDay: 900, keep: ({ luck }) => luck < 0.1, ...lost },
    "staging",
    "volume_loss",
  ],
  [
    "a loss from the longest trips, in a storm",
    { perDay: 900, keep: ({ miles }) => miles > 4.2, sameNames: true, demand: () => 0.6, ...lost },
    "staging",
    "volume_loss",
  ],
  [
    "a loss from a filter, during a price cut",
    { keep: ({ miles }) => miles > 1.8, price: () => 0.6, ...lost },
    "staging",
    "volume_loss",
  ],
  [
    "a sum that is too high, in a storm",
    { demand: () => 0.3, mart: damage.scale("total_charge", 1.6, 2) },
    "mart",
    "distribution_shift",
    "total_charge",
  ],
  [
    "a renamed column's shift, during a price rise",
    { keep: ({ luck }) => luck < 0.8, price: () => 1.4, staging: damage.scale("distance", 1.6, 2) },
    "staging",
    "distribution_shift",
    "distance",
  ],
  [
    "a renamed mean's",
    { price: () => 1.4, mart: damage.scale("length", 1.6, 2) },
    "mart",
    "distribution_shift",
    "length",
  ],
])("finds %s", async (_name, plan, table, failureClass, column) => {
  const diagnosis = await diagnosisOf(pipeline(plan), { date: AS_OF });
  expect(diagnosis, diagnosis.summary).toMatchObject({
    culpritUrn: urnOf(table),
    failureClass,
    column: column ?? null,
  });
});

it("finds nulls among a few rows a day, although chance makes them look gradual", async () => {
  const rows = range(28).flatMap((ago) =>
    range(8).map((zone) => ({ day: dateOf(TODAY - ago), zone, level: ago < 3 && zone < 6 - 2 * ago ? null : 5 })),
  );
  const table = { name: "t", columns: { day: "DATE", zone: "INTEGER", level: "REAL" }, rows };
  expect(await diagnosisOf([table], { date: AS_OF })).toMatchObject({ failureClass: "null_spike", column: "level" });
});
