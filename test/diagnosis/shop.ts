import { groupBy, meanBy, range, sumBy } from "es-toolkit";
import { DAY, dateOf, dayOf, HOUR, weekdayOf } from "../../src/base/dates.ts";
import { type Chance, chanceFrom, type Row, type TableData } from "./world.ts";

/** A Thursday. */
export const AS_OF = "2026-06-18";
export const TODAY = dayOf(AS_OF);

export interface ShopPlan {
  seed: number;
  /** Orders on an ordinary day. */
  volume?: number;
  days?: number;
  /** The world: multipliers of demand and price, by days before the as-of date and by store. */
  demand?: (ago: number, store: number) => number;
  price?: (ago: number, store: number) => number;
  /** The same for the web channel alone. */
  web?: Pick<ShopPlan, "demand" | "price">;
  /** The pipeline: what goes wrong with a table's rows, before anything is built from them. */
  faults?: Record<string, Damage>;
}

/** Each row carries `ago`, its days before the as-of date, which is not stored. */
export type Damage = (rows: Row[], chance: Chance) => Row[];

const WEEK = [1, 0.9, 0.95, 1, 1.2, 1.7, 0.6];
const STORES = range(1, 9);
const iso = (seconds: number) => new Date(seconds * 1000).toISOString();

function salesOn(day: number, plan: ShopPlan, chance: Chance, scale: number): Row[] {
  const ago = TODAY - day;
  const level = scale * (plan.volume ?? 150) * WEEK[weekdayOf(day)] * Math.exp(-0.004 * ago + 0.07 * chance.normal());
  return STORES.flatMap((store) =>
    range(chance.poisson(((level * store) / 36) * (plan.demand?.(ago, store) ?? 1))).map(() => ({
      ago,
      at: day * DAY + Math.floor(chance.uniform() * DAY),
      store,
      quantity: 1 + chance.poisson(1.5),
      price: (10 + store) * Math.exp(0.4 * chance.normal() - 0.002 * ago) * (plan.price?.(ago, store) ?? 1),
    })),
  );
}

function summarise(rows: Row[], keyOf: (row: Row) => string | number, summary: (rows: Row[]) => Row): Row[] {
  return Object.values(groupBy(rows, keyOf)).map((group) => ({ ago: group[0].ago, ...summary(group) }));
}

function average(rows: Row[], column: string): number | null {
  const present = rows.filter((row) => row[column] !== null);
  return present.length > 0 ? meanBy(present, (row) => row[column]) : null;
}

/** A retailer's warehouse, with growth, a weekly cycle, and every table storing its time and numbers differently. */
export function shop(plan: ShopPlan): TableData[] {
  const chance = chanceFrom(plan.seed);
  const days = range(TODAY - (plan.days ?? 80) + 1, TODAY + 1);
  const tables: TableData[] = [];
  const add = (name: string, inputs: string[], columns: Record<string, string>, rows: Row[]): Row[] => {
    const damaged = plan.faults?.[name]?.(rows, chance) ?? rows;
    tables.push({ name, inputs, columns, rows: damaged });
    return damaged;
  };
  let id = 0;

  const till = add(
    "Till Sales",
    [],
    {
      birthDate: "DATE",
      promisedOn: "DATE",
      shipDate: "DATE",
      updatedAt: "TEXT",
      soldAt: "TEXT",
      "Sale ID": "INTEGER",
      customerId: "INTEGER",
      storeId: "INTEGER",
      statusCode: "INTEGER",
      quantity: "INTEGER",
      unitPrice: "TEXT",
      discount: "REAL",
      margin: "REAL",
      channel: "TEXT",
    },
    days.flatMap((day) =>
      salesOn(day, plan, chance, 1).map((sale) => ({
        ...sale,
        birthDate: dateOf(Math.floor(chance.uniform() * 12_000)),
        promisedOn: dateOf(day + 9),
        shipDate: dateOf(day + 3),
        updatedAt: iso(Math.min(sale.at + chance.uniform() * 5 * DAY, (TODAY + 1) * DAY - 1)),
        soldAt: iso(sale.at),
        "Sale ID": ++id,
        customerId: Math.floor(chance.uniform() * 4 * (plan.volume ?? 150)),
        storeId: sale.store,
        statusCode: chance.uniform() < 0.1 ? 900 : 200,
        unitPrice: sale.price.toFixed(2),
        discount: chance.uniform() < 0.85 ? null : 5 * Math.exp(chance.normal()),
        margin: 3 * chance.normal(),
        channel: "till",
      })),
    ),
  );

  const orderColumns = { order_id: "INTEGER", sold_ms: "INTEGER", customer_id: "INTEGER", store_id: "INTEGER" };
  const amounts = {
    qty: "INTEGER",
    price_cents: "INTEGER",
    revenue: "DECIMAL(12,2)",
    margin: "REAL",
    discount: "REAL",
  };
  const orderOf = (sale: Row, price: number | null): Row => ({
    ago: sale.ago,
    order_id: sale["Sale ID"],
    sold_ms: sale.at * 1000,
    customer_id: sale.customerId,
    store_id: sale.store,
    qty: sale.quantity,
    price_cents: price === null ? null : Math.round(price * 100),
    revenue: price === null ? null : price * sale.quantity,
    margin: sale.margin,
    discount: sale.discount,
  });
  const orders = add(
    "orders",
    ["Till Sales"],
    { ...orderColumns, ...amounts },
    till
      .filter((sale) => sale.statusCode === 200)
      .map((sale) => orderOf(sale, sale.unitPrice && Number(sale.unitPrice))),
  );
  const web = add(
    "web_orders",
    [],
    { ...orderColumns, ...amounts },
    days
      .flatMap((day) => salesOn(day, { ...plan, ...plan.web }, chance, 0.6))
      .map((sale) =>
        orderOf({ ...sale, "Sale ID": ++id, customerId: id % 97, margin: chance.normal(), discount: null }, sale.price),
      ),
  );
  const stores = add(
    "dim_stores",
    [],
    { store_id: "INTEGER", city: "TEXT", created_at: "TIMESTAMP" },
    STORES.map((store) => ({
      store_id: store,
      city: `City ${store}`,
      created_at: iso((TODAY - 300 - 41 * store) * DAY),
    })),
  );
  const rates = add(
    "fx_rates",
    [],
    { date_key: "INTEGER", rate: "REAL" },
    days
      .filter((day) => weekdayOf(day) < 5)
      .map((day) => ({
        ago: TODAY - day,
        date_key: Number(dateOf(day).replaceAll("-", "")),
        rate: 1.1 + 0.004 * chance.normal(),
      })),
  );
  const rateOn = new Map(rates.map((row) => [row.ago, row.rate]));
  const all = add(
    "all_orders",
    ["orders", "web_orders", "dim_stores", "fx_rates"],
    { ...orderColumns, ...amounts, city: "TEXT", rate: "REAL" },
    [...orders, ...web].flatMap((order) =>
      stores
        .filter((store) => store.store_id === order.store_id)
        .map(({ city }) => ({ ...order, city, rate: rateOn.get(order.ago) ?? null })),
    ),
  );
  add(
    "flagship_orders",
    ["all_orders"],
    { ...orderColumns, ...amounts },
    all.filter((order) => order.store_id === 8).map((order) => ({ ...order })),
  );

  const totals = (rows: Row[]): Row => ({ orders: rows.length, total_revenue: sumBy(rows, (row) => row.revenue ?? 0) });
  add(
    "store_daily",
    ["all_orders"],
    {
      day: "DATE",
      store_id: "INTEGER",
      orders: "INTEGER",
      total_revenue: "REAL",
      avg_qty: "REAL",
      max_revenue: "REAL",
    },
    summarise(
      all,
      (row) => `${row.ago} ${row.store_id}`,
      (rows) => ({
        day: dateOf(TODAY - rows[0].ago),
        store_id: rows[0].store_id,
        ...totals(rows),
        avg_qty: average(rows, "qty"),
        max_revenue: Math.max(...rows.map((row) => row.revenue ?? 0)),
      }),
    ),
  );
  add(
    "hourly_sales",
    ["all_orders"],
    { hour_start: "TIMESTAMP", orders: "INTEGER", total_revenue: "REAL" },
    summarise(
      all,
      (row) => Math.floor(row.sold_ms / 1000 / HOUR),
      (rows) => ({
        hour_start: `${iso(rows[0].sold_ms / 1000)
          .slice(0, 13)
          .replace("T", " ")}:00:00`,
        ...totals(rows),
      }),
    ),
  );
  const perDay = groupBy(all, (row) => row.ago);
  add(
    "daily_features",
    ["all_orders"],
    {
      jd: "REAL",
      day_of_week: "INTEGER",
      customers: "INTEGER",
      orders_7d: "INTEGER",
      basket: "REAL",
      mean_margin: "REAL",
    },
    summarise(
      all,
      (row) => row.ago,
      (rows) => ({
        jd: TODAY - rows[0].ago + 2_440_587.5,
        day_of_week: weekdayOf(TODAY - rows[0].ago),
        customers: new Set(rows.map((row) => row.customer_id)).size,
        orders_7d: sumBy(range(7), (back) => perDay[rows[0].ago + back]?.length ?? 0),
        basket: average(rows, "revenue"),
        mean_margin: average(rows, "margin"),
      }),
    ),
  );
  const mondayOf = (row: Row) => TODAY - row.ago - weekdayOf(TODAY - row.ago);
  add(
    "weekly_sales",
    ["all_orders"],
    { week_start: "DATE", orders: "INTEGER", total_revenue: "REAL" },
    summarise(
      all.filter((row) => mondayOf(row) + 6 <= TODAY),
      mondayOf,
      (rows) => ({
        ago: TODAY - mondayOf(rows[0]),
        week_start: dateOf(mondayOf(rows[0])),
        ...totals(rows),
      }),
    ),
  );
  return tables;
}

const lately =
  (days: number, change: (row: Row, chance: Chance) => Row[]): Damage =>
  (rows, chance) =>
    rows.flatMap((row) => (row.ago < days ? change(row, chance) : [row]));

export const damage = {
  stall: (days: number) => lately(days, () => []),
  skip:
    (ago: number): Damage =>
    (rows) =>
      rows.filter((row) => row.ago !== ago),
  lose: (share: number, days: number) => lately(days, (row, chance) => (chance.uniform() < share ? [] : [row])),
  repeat: (share: number, days: number) =>
    lately(days, (row, chance) => (chance.uniform() < share ? [row, { ...row }] : [row])),
  blank: (column: string, share: number, days: number) =>
    lately(days, (row, chance) => [chance.uniform() < share ? { ...row, [column]: null } : row]),
  scale: (column: string, factor: number, days: number) =>
    lately(days, (row) => [{ ...row, [column]: row[column] === null ? null : row[column] * factor }]),
};
