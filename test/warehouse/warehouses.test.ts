import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { refreshObservation } from "../../src/diagnosis/observe/refresh.ts";
import { isCodeName, matchesPattern } from "../../src/warehouse/columns.ts";
import { importDriver } from "../../src/warehouse/engine.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";

describe("a dataset goes to the connection that serves it", () => {
  const warehouses = [
    { platform: "postgres", url: "postgres://any/shop" },
    { platform: "postgres", platform_instance: "EU", url: "postgres://eu/shop" },
    { platform: "postgres", env: "DEV", url: "postgres://dev/shop" },
  ];
  const describeBy = ({ url }) => ({ describe: (name) => Promise.reject(new Error(`${url} ${Object.values(name)}`)) });
  const { read } = openWarehouses(parseConfig({ warehouses }), {
    postgres: async () => ({ connect: describeBy as never }),
  });

  it.each([
    ["shop.public.orders", "PROD", "postgres://any/shop shop,public,orders"],
    ["eu.shop.public.orders", "PROD", "postgres://eu/shop shop,public,orders"],
    ["shop.public.orders", "DEV", "postgres://dev/shop shop,public,orders"],
    ["crm.public.orders", "PROD", "no connection serves"],
    ["us.shop.public.orders", "PROD", "no connection serves"],
  ])("%s in %s", async (name, env, why) => {
    const result = await read(datasetUrn("postgres", name, env), (engine, table) => engine.describe(table));
    expect(result).toMatchObject({ unprobed: { why: expect.stringContaining(why) } });
  });
});

it.each([
  [{ url: "oracle://scott:tiger@db/x" }, "start with one of postgres://"],
  [{ url: "postgres://scott:tiger/#@db/x" }, "percent-encode"],
  [{ url: "postgres://db/x", time_zone: "Tokyo" }, "Asia/Tokyo"],
])("refuses %j without repeating a password", (settings, message) => {
  const parse = () => parseConfig({ warehouses: [{ platform: "postgres", ...settings }] });
  expect(parse).toThrow(message);
  expect(parse).not.toThrow("tiger");
});

it.each([
  ["a missing table", async () => undefined, "permanent"],
  ["a refused connection", () => Promise.reject(new Error("connect ECONNREFUSED")), "transient"],
])("takes %s for what it is", async (_name, describe, failure) => {
  const { read } = openWarehouses(parseConfig({ warehouses: [{ platform: "postgres", url: "postgres://db/shop" }] }), {
    postgres: async () => ({ connect: () => ({ describe }) as never }),
  });
  const result = await read(datasetUrn("postgres", "shop.public.orders"), (engine, table) =>
    refreshObservation(engine, table, {} as never, undefined),
  );
  expect(result).toMatchObject({ failure });
});

it("says what to install when a driver is absent", async () => {
  const absent = () =>
    Promise.reject(Object.assign(new Error("Cannot find package"), { code: "ERR_MODULE_NOT_FOUND" }));
  await expect(importDriver("some-driver", absent)).rejects.toThrow('run "npm install some-driver"');
});

it("tells codes from quantities by name", () => {
  const codes = ["PULocationID", "userid", "zip", "payment_type", "is_member", "order_no"];
  const quantities = ["amount_paid", "bid", "trips_per_day", "spend_last_month", "num_orders", "fare"];
  expect([...codes, ...quantities].filter(isCodeName)).toEqual(codes);
});

it("matches patterns as a regular expression would", () => {
  const text = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
  fc.assert(
    fc.property(text("a", "B", "*"), text("A", "b"), (pattern, name) => {
      expect(matchesPattern(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll("*", ".*")}$`, "i").test(name));
    }),
  );
});
