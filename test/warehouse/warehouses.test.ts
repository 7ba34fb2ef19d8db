import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { parseServiceUrl, usesTls } from "../../src/config/service-url.ts";
import { schemeOf } from "../../src/config/warehouses.ts";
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
  ["trino", "trino://u@db", "lake.sales.orders", "lake sales orders"],
  ["trino", "trino://u@db", "sales.orders", undefined],
  ["trino", "trino://u@db/Lake", "lake.sales.orders", "lake sales orders"],
  ["trino", "trino://u@db/pond", "lake.sales.orders", undefined],
  ["hive", "trino://u@db/lake", "sales.orders", "lake sales orders"],
  ["hive", "trino://u@db/lake", "other_instance.sales.orders", undefined],
  ["iceberg", "trino://u@db/lake", "orders", undefined],
  ["athena", "athena://us-gov-west-1", "sales.orders", "awsdatacatalog sales orders"],
  ["glue", "athena://us-east-1/s3tablescatalog/bucket", "sales.orders", "s3tablescatalog/bucket sales orders"],
  ["databricks", "databricks://token:t@db?http_path=/sql", "main.sales.orders", "main sales orders"],
  ["databricks", "databricks://token:t@db?http_path=/sql", "metastore.main.sales.orders", undefined],
  ["redshift", "redshift://u@db/shop", "shop.sales.orders", "shop sales orders"],
  ["redshift", "redshift://u@db/shop", "crm.sales.orders", undefined],
])("on %s, %s takes %s for %s", async (platform, url, name, table) => {
  const unconnected = async () => ({ connect: () => ({}) as never });
  const { read } = openWarehouses(parseConfig({ warehouses: [{ platform, url }] }), { [schemeOf(url)]: unconnected });
  const result = await read(datasetUrn(platform, name), async (_, found) => Object.values(found).join(" "));
  expect("value" in result ? result.value : undefined).toBe(table);
});

it.each([
  ["trino://u@db:8080", false],
  ["trino://u@db", true],
  ["trino://u:p@db:8443", true],
  ["trino://db:8443?token=t", true],
  ["trino://u@db:8443?ssl=true", true],
  ["trino://u@db?ssl=false", false],
])("decides whether %s uses TLS", (url, secure) => {
  expect(usesTls(parseServiceUrl(url))).toBe(secure);
});

it("reads back any token from a URL, whether or not its plus signs are encoded", () => {
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), (token) => {
      const written = encodeURIComponent(token);
      for (const text of [written, written.replaceAll("%2B", "+")])
        expect(parseServiceUrl(`trino://u:${text}@db?token=${text}`)).toMatchObject({
          password: token,
          options: { token },
        });
    }),
    { examples: [["a+b c%2B"]] },
  );
});

it("hides a token that a driver quotes", async () => {
  const describe = () => Promise.reject(new Error("refused a+b/c"));
  const { read } = openWarehouses(
    parseConfig({ warehouses: [{ platform: "trino", url: "trino://db?token=a+b%2Fc" }] }),
    {
      trino: async () => ({ connect: () => ({ describe }) as never }),
    },
  );
  const result = await read(datasetUrn("trino", "a.b.c"), (engine, table) => engine.describe(table));
  expect(result).toMatchObject({ error: "refused ***" });
});

it.each([
  [{ url: "oracle://scott:tiger@db/x" }, "start with one of postgres://"],
  [{ url: "postgres://scott:tiger/#@db/x" }, "percent-encode"],
  [{ url: "snowflake://scott:tiger@acme/shop?wharehouse=X" }, "not wharehouse"],
  [{ url: "snowflake://scott:tiger@acme/shop/sales/orders" }, "write it as snowflake://"],
  [{ url: "snowflake://scott@acme/shop?token=a#tiger" }, "percent-encode"],
  [{ url: "redshift://scott:tiger@db/x?ssl_mode=require" }, "did you mean sslmode"],
  [{ url: "trino://db:8080/hive" }, "write it as trino://user"],
  [{ url: "trino://scott:tiger@db/hive?ssl=false" }, "only over TLS"],
  [{ url: "trino://scott@db/hive?ssl=yes" }, "true or false"],
  [{ url: "trino://scott:tiger@db/hive?token=tiger" }, "not both"],
  [{ platform: "Hive", url: "trino://scott:tiger@db" }, "give it in the URL with /catalog"],
  [{ url: "athena://athena.us-east-1.amazonaws.com" }, "a region such as us-east-1"],
  [{ url: "athena://scott:tiger@us-east-1" }, "not the URL"],
  [{ url: "athena://us-east-1?output=results" }, "s3://"],
  [{ url: "databricks://token:tiger@db" }, "http_path"],
  [{ url: "databricks://client@db?http_path=/sql" }, "write it as databricks://token:secret"],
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
