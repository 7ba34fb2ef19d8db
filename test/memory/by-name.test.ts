import { range } from "es-toolkit";
import { describe, expect, test, vi } from "vitest";
import { UnavailableError } from "../../src/base/errors.ts";
import { MEMORY_OPERATIONS } from "../../src/memory/api.ts";
import { column, entry, schema, table } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";

const [ORDERS, EU_USERS, US_USERS, WIDE] = ["shop.orders", "eu.users", "us.users", "shop.wide"].map(table);
const MODEL = ORDERS.replace("postgres", "dbt");
const LEGACY = "urn:li:dataset:(urn:li:dataPlatform:mysql,crm.leads,PROD)";
const [TOTAL, STATUS] = [column(ORDERS, "total"), column(ORDERS, "status")];
const COLUMNS = { id: "INT", user_id: "INT", total: "INT", status: "TEXT" };
const MANY = range(250).map((n) => `c${n}`);
const CATALOG = [
  entry(ORDERS, "schemaMetadata", schema(COLUMNS)),
  entry(MODEL, "schemaMetadata", schema({ ID: "INT", TOTAL: "INT" })),
  entry(ORDERS, "siblings", { siblings: [MODEL], primary: false }),
  entry(MODEL, "siblings", { siblings: [ORDERS], primary: true }),
  ...[EU_USERS, US_USERS, LEGACY].map((urn) => entry(urn, "schemaMetadata", schema({ id: "INT", name: "TEXT" }))),
  entry(WIDE, "schemaMetadata", schema(Object.fromEntries(MANY.map((name) => [name, "INT"])))),
];

describe.skipIf(!hasPostgres())("names and queries", () => {
  const postgres = usePostgres();

  async function start(gms?) {
    const vigil = await idleVigil(postgres, { gms, sandbox: { proposals: CATALOG } });
    await vigil.gms.settle();
    const record = async (text: string, ...dependsOn: string[]) =>
      vigil.memories.record(MEMORY_OPERATIONS.record.input.parse({ title: "A lesson", text, dependsOn }));
    const recall = (asset: string) => vigil.memories.recall({ asset, limit: 10 });
    const list = (asset?: string) => vigil.memories.list({ asset, limit: 10, offset: 0, reveal: false });
    return { ...vigil, record, recall, list };
  }

  test("dependencies may be names, queries and URNs, and the same ones make the same memory", async () => {
    const { record } = await start();
    const { urn } = await record("Same.", TOTAL, STATUS);
    for (const given of [
      ["Orders.TOTAL", STATUS],
      ["```sql\nselect sum(total) from shop.orders group by status;\n```"],
    ])
      expect(await record("Same.", ...given)).toMatchObject({ urn, created: false });
    const cases = [
      [["select count(*) from orders"], [ORDERS]],
      [["select * from orders where status = 'paid'"], [ORDERS]],
      [['select id from leads where name = "Ada"'], [column(LEGACY, "id"), column(LEGACY, "name")]],
      [
        [`select ${MANY} from wide`, "orders.total"],
        [WIDE, TOTAL],
      ],
      [
        ["eu.users.name", "select total from orders o join users u on u.id = o.user_id"],
        [column(EU_USERS, "id"), column(EU_USERS, "name"), TOTAL, column(ORDERS, "user_id")],
      ],
    ];
    for (const [given, urns] of cases) expect((await record("Other.", ...given)).dependsOn).toEqual(urns);
  });

  test("what cannot be resolved is refused, and nothing is written", async () => {
    const { record, list } = await start();
    await expect(record("A.", "select name from users")).rejects.toMatchObject({ candidates: [EU_USERS, US_USERS] });
    const refusals = {
      "select totl from orders": "did you mean total?",
      "select id from nowhere": "nothing named nowhere",
      "select id from": "could not be parsed",
      "select 1": "reads no table",
      "delete from orders": "changes rows",
      "urn:li:dataset:(orders": "expected a DataHub URN",
    };
    for (const [given, message] of Object.entries(refusals))
      await expect(record("A.", TOTAL, given)).rejects.toThrow(message);
    expect((await list()).total).toBe(0);
  });

  test("a query in the text adds its columns, and never makes recording fail", async () => {
    const { record, datahub } = await start();
    expect(await record("Use `select sum(total) from orders where status = 'paid'`.", EU_USERS)).toMatchObject({
      dependsOn: [EU_USERS, STATUS, TOTAL],
      warnings: [],
    });
    expect((await record("See SELECT * FROM orders WHERE status = 'x'.", TOTAL)).dependsOn).toEqual([STATUS, TOTAL]);
    for (const text of ["select name from users", "select a from nowhere", "Please select wisely from leads."])
      expect(await record(text, TOTAL)).toMatchObject({ dependsOn: [TOTAL], warnings: [expect.any(String)] });

    const query = datahub.graph.query.bind(datahub.graph);
    const outage = vi
      .spyOn(datahub.graph, "query")
      .mockImplementation((name, variables) =>
        name === "search" ? Promise.reject(new Error("no index")) : query(name, variables),
      );
    const during = await record("select name from leads", TOTAL);
    expect(during).toMatchObject({ dependsOn: [TOTAL], warnings: [expect.stringContaining("no index")] });
    outage.mockRestore();
    expect(await record("select name from leads", TOTAL)).toMatchObject({ urn: during.urn, created: false });
  });

  test("a memory is derived again from the dependencies that recall shows, inferred ones included", async () => {
    const { record, recall, gms } = await start();
    const { urn } = await record("select status from orders", TOTAL);
    gms.ingest([entry(ORDERS, "schemaMetadata", schema({ ...COLUMNS, status: "INT" }))]);
    const [{ rederiveFrom }] = (await recall(ORDERS)).withheld;
    expect(await record("select status from orders", ...rederiveFrom)).toMatchObject({ urn, rederived: true });
    expect(await record("select status from orders", STATUS)).toMatchObject({ created: true });
  });

  test("a memory with inferred columns is the same memory after the ledger is lost", async () => {
    const first = await start();
    const { urn } = await first.record("select status from orders", TOTAL);
    const second = await start(first.gms);
    expect(await second.record("select status from orders", TOTAL)).toMatchObject({
      urn,
      created: false,
      dependsOn: [STATUS, TOTAL],
    });
  });

  test("URNs with no query in the text cost no search and no read of names", async () => {
    const { record, datahub } = await start();
    const [query, read] = [vi.spyOn(datahub.graph, "query"), vi.spyOn(datahub, "read")];
    await record("Select the total from the latest order.", TOTAL);
    expect(query.mock.calls.map(([name]) => name)).not.toContain("search");
    const aspects = read.mock.calls.map(([, asked]) => (typeof asked === "function" ? asked(ORDERS) : asked));
    expect(aspects).not.toContainEqual(["status", "siblings", "schemaMetadata"]);
  });

  test("an asset covers its siblings and its columns, by name or URN", async () => {
    const { record, recall, list, memories } = await start();
    const urns = async (...dependencies) =>
      Promise.all(dependencies.map(async (each) => (await record("A.", each)).urn));
    const [whole, total, twin, status] = await urns(ORDERS, TOTAL, column(MODEL, "TOTAL"), STATUS, EU_USERS);
    const expected = [
      [
        ["ORDERS", ORDERS, MODEL],
        [whole, total, twin, status],
      ],
      [
        ["orders.total", TOTAL, column(MODEL, "TOTAL")],
        [whole, total, twin],
      ],
      [["us.users"], []],
    ];
    for (const [assets, found] of expected)
      for (const asset of assets)
        for (const answer of [await recall(asset), await list(asset)])
          expect(answer.memories.map(({ urn }) => urn).sort()).toEqual(found.toSorted());
    expect(await memories.validate({ asset: "orders", apply: false })).toMatchObject({ checked: 4 });
    expect((await record("B.", TOTAL)).related.map(({ urn }) => urn).sort()).toEqual([total, twin].sort());
    await expect(recall("users")).rejects.toMatchObject({ candidates: [EU_USERS, US_USERS] });
    for (const unknown of [
      "nowhere",
      "orders.nothing",
      table("nowhere"),
      column(ORDERS, "nothing"),
      "urn:li:nonsense:a",
    ])
      for (const ask of [recall, list]) await expect(ask(unknown)).rejects.toMatchObject({ name: "NotFoundError" });
  });

  test("a dropped column or a deleted table is still an asset while a memory rests on it", async () => {
    const { record, recall, gms } = await start();
    const [dropped, deleted] = [await record("A.", STATUS), await record("B.", column(LEGACY, "name"))];
    gms.ingest([entry(ORDERS, "schemaMetadata", schema({ id: "INT" }))]);
    gms.delete(LEGACY);
    await gms.settle();
    for (const asset of ["orders.status", STATUS])
      expect((await recall(asset)).withheld).toMatchObject([{ urn: dropped.urn }]);
    for (const asset of ["Leads", "leads.name", LEGACY])
      expect((await recall(asset)).withheld).toMatchObject([{ urn: deleted.urn }]);
  });

  test("with GMS down, a URN is still answered for, unverified", async () => {
    const { record, recall, list, datahub } = await start();
    const { urn } = await record("A.", TOTAL);
    vi.spyOn(datahub.transport, "json").mockRejectedValue(new UnavailableError("GMS is away"));
    expect(await recall(ORDERS)).toMatchObject({ verified: false, memories: [{ urn }] });
    expect(await recall(MODEL)).toMatchObject({ verified: false, memories: [] });
    expect(await list(TOTAL)).toMatchObject({ total: 1, warning: expect.stringContaining("GMS is away") });
    await expect(recall("orders")).rejects.toThrow("GMS is away");
  });
});
