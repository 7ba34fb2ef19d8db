import { range } from "es-toolkit";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { NameResolver } from "../../src/datahub/name-resolver.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { type Sandbox, startSandbox } from "../../src/sandbox/server.ts";
import { column, entry, schema, table } from "../support/catalog.ts";

const ORDERS = table("shop.public.orders");
const [MODEL, SOURCE] = [datasetUrn("dbt", "core.shop.public.orders"), datasetUrn("dbt", "raw.shop.public.orders")];
const [EU_USERS, US_USERS] = [table("eu.users"), table("us.users")];
const [BARE, DOCUMENTED] = [table("shop.public.drafts"), datasetUrn("dbt", "shop.public.drafts")];
const [DETAILS, EVENTS] = [table("north.Order Details"), datasetUrn("bigquery", "my-project.web.events")];
const [LOWER, UPPER] = [table("hr.staff"), table("hr.STAFF")];
const [ACCENTED, FILES] = [table("école.élèves"), datasetUrn("s3", "lake/2024/clicks")];
const FARES = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fares,PROD)";
const [MARGIN, ARPU] = ["urn:li:glossaryTerm:Finance.Margin", "urn:li:glossaryTerm:arpu"];

const withColumns = (urn: string, ...names: string[]) =>
  entry(urn, "schemaMetadata", schema(Object.fromEntries(names.map((name) => [name, "INT"]))));
const siblings = (urn: string, ...others: string[]) => entry(urn, "siblings", { siblings: others, primary: false });

let gms: Sandbox;
let datahub: DataHub;
beforeAll(async () => {
  gms = await startSandbox({
    proposals: [
      ...[ORDERS, MODEL, SOURCE].map((urn) => withColumns(urn, "id", "total")),
      ...[siblings(ORDERS, MODEL, SOURCE), siblings(MODEL, ORDERS), siblings(SOURCE, ORDERS)],
      ...[withColumns(DOCUMENTED, "id"), siblings(BARE, DOCUMENTED), siblings(DOCUMENTED, BARE)],
      ...[withColumns(EU_USERS, "id", "vat"), withColumns(US_USERS, "id"), withColumns(DETAILS, "Unit Price")],
      withColumns(EVENTS, "[version=2.0].[type=struct].device", "[version=2.0].[type=struct].device.[type=string].os"),
      ...[LOWER, UPPER, ACCENTED, FILES, table("shop.public.back_orders")].map((urn) => withColumns(urn, "id")),
      ...[withColumns(table("old.orders"), "total"), entry(table("old.orders"), "status", { removed: true })],
      ...range(501).map((tenant) => entry(table(`tenant${tenant}.logs`), "status", {})),
      ...[FARES, MARGIN, ARPU, `${MARGIN}al`].map((urn) => entry(urn, "status", {})),
    ],
  });
  await gms.settle();
  datahub = new DataHub(parseConfig({ datahub: { server: gms.url } }));
});
afterAll(() => Promise.all([datahub.close(), gms.close()]));

const resolve = (...names: string[]) => new NameResolver(datahub).resolve(names);

test.each([
  ["orders", ORDERS],
  ["shop.orders", ORDERS],
  ["shop..orders", ORDERS],
  ["core.shop.public.orders", ORDERS],
  ["orders.total", column(ORDERS, "total")],
  ["SHOP.Public.ORDERS.Total", column(ORDERS, "total")],
  ['"public"."orders"."total"', column(ORDERS, "total")],
  ["[Order Details].[unit price]", column(DETAILS, "Unit Price")],
  ["`my-project.web.events`.device.os", column(EVENTS, "device.os")],
  ["users.vat", column(EU_USERS, "vat")],
  ["drafts.id", column(DOCUMENTED, "id")],
  ['hr."STAFF"', UPPER],
  ["ÉLÈVES", ACCENTED],
  ["clicks.id", column(FILES, "id")],
  ["tenant7.logs", table("tenant7.logs")],
])("%s is %s", async (name, urn) => {
  expect(await resolve(name)).toEqual([urn]);
});

test("names that fit several are answered together, with every candidate", async () => {
  const candidates = [column(EU_USERS, "id"), column(US_USERS, "id"), UPPER, LOWER];
  await expect(resolve("users.id", "orders", "staff")).rejects.toMatchObject({ name: "AmbiguousError", candidates });
});

test.each([
  ["orders.totl", "did you mean total?"],
  ["total", "finds nothing named total"],
  ["old.orders", "finds nothing"],
  ["ord*", "finds nothing"],
  ["orders.", "finds nothing"],
  ["logs", "more than 500"],
])("%s is refused", async (name, message) => {
  await expect(resolve(name)).rejects.toThrow(message);
});

test("a model is found by a caller that asks for models", async () => {
  expect(await new NameResolver(datahub, ["mlModel", "dataset"]).resolve(["Fares", "orders"])).toEqual([FARES, ORDERS]);
});

test("a glossary term with no display name is found by the name in its URN", async () => {
  expect(await resolve("Finance.Margin", "margin", "ARPU")).toEqual([MARGIN, MARGIN, ARPU]);
});
