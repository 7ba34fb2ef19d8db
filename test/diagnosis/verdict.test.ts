import { describe, expect, it } from "vitest";
import { AS_OF, type Damage, damage, type ShopPlan, shop } from "./shop.ts";
import { diagnosisOf, MODEL, urnOf } from "./world.ts";

const judge = (plan: Partial<ShopPlan>, diagnosis?: object) =>
  diagnosisOf(shop({ seed: 7, volume: 100, ...plan }), { date: AS_OF }, { diagnosis });
const lately = (days: number, factor: number, store?: number) => (ago: number, at: number) =>
  ago < days && (store ?? at) === at ? factor : 1;

describe("a sound pipeline is cleared", () => {
  const worlds: [string, Partial<ShopPlan>][] = [
    ["an ordinary day", {}],
    ["a storm", { demand: lately(2, 0.3) }],
    ["a surge", { demand: lately(3, 3) }],
    ["a price rise", { price: lately(3, 1.5) }],
    ["a price cut twelve days old", { price: lately(12, 0.6) }],
    ["the largest store closing", { demand: lately(3, 0.1, 8) }],
    ["one store doubling its prices", { price: lately(3, 2, 8) }],
    ["one branch of a union tripling its prices", { web: { price: lately(3, 3) } }],
    ["one branch of a union collapsing", { web: { demand: lately(3, 0.2) } }],
    ["under four weeks of history", { days: 26 }],
    ["a gap three weeks old", { faults: { orders: damage.skip(21) } }],
  ];
  it.each(
    worlds.flatMap(([name, plan], seed) => [5, 60].map((volume) => [name, volume, { ...plan, seed, volume }] as const)),
  )("through %s, at %i orders a day", async (_name, _volume, plan) => {
    const { verdict, summary } = await judge(plan);
    expect(verdict, summary).toBe("real_world_anomaly");
  });

  it("with each table's cadence and time column learned", async () => {
    const { evidence } = await judge({ volume: 250 });
    expect(
      Object.fromEntries(evidence.slice(1).map((hop) => [hop.name.slice(10), `${hop.cadence} ${hop.timeColumn}`])),
    ).toEqual({
      "till sales": "daily soldAt",
      orders: "daily sold_ms",
      web_orders: "daily sold_ms",
      dim_stores: "static created_at",
      fx_rates: "weekdays date_key",
      all_orders: "daily sold_ms",
      flagship_orders: "daily sold_ms",
      store_daily: "daily day",
      hourly_sales: "hourly hour_start",
      daily_features: "daily jd",
      weekly_sales: "weekly week_start",
    });
  });

  it("and says where the change entered", async () => {
    const { changes, chain, confidence } = await judge({ web: { price: lately(3, 3) } });
    expect(changes[0]).toMatchObject({ urn: urnOf("web_orders"), since: "2026-06-16" });
    expect([chain.at(-1), confidence]).toEqual([urnOf("web_orders"), 0.9]);
  });
});

describe("a broken pipeline", () => {
  const faults: [string, string, string, Damage, object?][] = [
    ["orders", "stale", "one day", damage.stall(1), { lagDays: 1 }],
    ["orders", "stale", "fifty days", damage.stall(50), { lagDays: 50 }],
    ["Till Sales", "stale", "with ship dates running ahead", damage.stall(2), { lagDays: 2 }],
    ["fx_rates", "stale", "on a weekday", damage.stall(1), { lagDays: 1 }],
    ["hourly_sales", "stale", "by the hour", damage.stall(1), { lagDays: 1 }],
    ["weekly_sales", "stale", "by a week", damage.stall(12)],
    ["web_orders", "empty_load", "a missing day", damage.skip(2)],
    ["orders", "empty_load", "truncated", () => []],
    [
      "store_daily",
      "empty_load",
      "zeros",
      (rows) =>
        rows.map((row) =>
          row.ago === 1 ? { ...row, orders: 0, total_revenue: 0, avg_qty: null, max_revenue: 0 } : row,
        ),
    ],
    ["orders", "volume_loss", "after a filter", damage.lose(0.4, 1)],
    ["orders", "volume_loss", "for 25 days", damage.lose(0.4, 25)],
    ["all_orders", "volume_loss", "in a union", damage.lose(0.3, 2)],
    ["store_daily", "volume_loss", "in an aggregate", (rows) => rows.filter((row) => row.ago > 1 || row.store_id > 4)],
    ["Till Sales", "duplication", "of identifiers", damage.repeat(0.3, 1)],
    ["store_daily", "duplication", "of an aggregate", damage.repeat(1, 1)],
    ["daily_features", "duplication", "of a day's only row", damage.repeat(1, 1)],
    [
      "flagship_orders",
      "duplication",
      "under new identifiers",
      (rows) =>
        rows.flatMap((row) =>
          row.ago > 0 ? [row] : [1, 2, 3, 4, 5, 6, 7].map((n) => ({ ...row, order_id: row.order_id + n * 1e6 })),
        ),
    ],
    [
      "Till Sales",
      "null_spike",
      "in numbers stored as text",
      damage.blank("unitPrice", 0.3, 1),
      { column: "unitPrice" },
    ],
    ["orders", "null_spike", "in a column that is mostly null", damage.blank("discount", 1, 3), { column: "discount" }],
    ["all_orders", "null_spike", "in a joined label", damage.blank("city", 0.4, 1), { column: "city" }],
    ["daily_features", "null_spike", "in a day's only row", damage.blank("basket", 1, 1), { column: "basket" }],
    [
      "orders",
      "distribution_shift",
      "in a renamed column",
      damage.scale("price_cents", 0.01, 1),
      { column: "price_cents" },
    ],
    ["orders", "distribution_shift", "in a derived column", damage.scale("revenue", 2, 2), { column: "revenue" }],
    [
      "all_orders",
      "distribution_shift",
      "in a union, for 20 days",
      damage.scale("revenue", 1.3, 20),
      { column: "revenue" },
    ],
    [
      "store_daily",
      "distribution_shift",
      "in a sum",
      damage.scale("total_revenue", 0.5, 2),
      { column: "total_revenue" },
    ],
    ["daily_features", "distribution_shift", "in a renamed mean", damage.scale("basket", 1.6, 1), { column: "basket" }],
  ];
  it.each(faults)("is traced to %s: %s, %s", async (table, failureClass, _how, fault, detail = {}) => {
    const diagnosis = await judge({ faults: { [table]: fault } });
    expect(diagnosis, diagnosis.summary).toMatchObject({
      culpritUrn: urnOf(table),
      failureClass,
      otherFaults: [],
      ...detail,
    });
  });

  it("is found in a storm", async () => {
    const diagnosis = await judge({ volume: 250, demand: lately(2, 0.4), faults: { orders: damage.lose(0.5, 2) } });
    expect(diagnosis).toMatchObject({ culpritUrn: urnOf("orders"), failureClass: "volume_loss" });
  });

  it("has faults on separate branches reported apart, and what lies below them as symptoms", async () => {
    const diagnosis = await judge({ faults: { web_orders: damage.stall(3), orders: damage.blank("qty", 0.5, 1) } });
    const faults = [diagnosis.culprit, ...diagnosis.otherFaults].map((fault) => [fault?.urn, fault?.failureClass]);
    expect(faults.sort()).toEqual([
      [urnOf("orders"), "null_spike"],
      [urnOf("web_orders"), "stale"],
    ]);
    const union = diagnosis.evidence.find(({ urn }) => urn === urnOf("all_orders"));
    expect(union).toMatchObject({ state: "symptom", causedBy: [urnOf("orders"), urnOf("web_orders")] });
    expect([diagnosis.chain[0], diagnosis.chain.at(-1)]).toEqual([MODEL, diagnosis.culpritUrn]);
  });
});

describe("an input that cannot be probed", () => {
  const withoutTill = (plan: Partial<ShopPlan>) =>
    diagnosisOf(
      shop({ seed: 3, volume: 60, ...plan }).map((table) => ({ ...table, absent: table.name === "Till Sales" })),
      { date: AS_OF },
    );

  it("prevents an all-clear, and is no reason to blame what it feeds for a storm", async () => {
    const diagnosis = await withoutTill({ demand: lately(2, 0.3), price: lately(2, 2) });
    expect(diagnosis).toMatchObject({ verdict: "inconclusive", confidence: 0, unprobed: [urnOf("Till Sales")] });
  });

  it("is named when the table that it feeds is blamed, with less confidence", async () => {
    const { culprit, summary } = await withoutTill({ faults: { orders: damage.stall(3) } });
    expect(culprit).toMatchObject({ urn: urnOf("orders"), unverifiedInputs: [urnOf("Till Sales")], confidence: 0.69 });
    expect(summary).toContain("could not be probed");
  });
});
