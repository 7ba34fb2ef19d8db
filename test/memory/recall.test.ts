import { describe, expect, test, vi } from "vitest";
import recheck from "../../handlers/recheck-memories.ts";
import { column, entry, schema, shown, table } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { freezeAfter } from "../support/freeze.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";
import { eventually } from "../support/vigil.ts";

const [ORDERS, USERS] = [table("shop.public.orders"), table("shop.public.users")];
const COLUMNS = { id: "INT", tax_amount: "INT", status: "TEXT" };
const WITHOUT_TAX = entry(ORDERS, "schemaMetadata", schema({ id: "INT", status: "TEXT" }));
const RESTORED = entry(ORDERS, "schemaMetadata", schema(COLUMNS));

describe.skipIf(!hasPostgres())("with a daemon that lags", () => {
  const postgres = usePostgres();

  async function shop() {
    const vigil = await idleVigil(postgres, {
      sandbox: { proposals: [RESTORED, entry(USERS, "schemaMetadata", schema(COLUMNS))] },
    });
    const record = async (title, text, dependency) =>
      (await vigil.memories.record({ title, text, dependsOn: [dependency] })).urn;
    const tax = await record("Tax is in cents", "Divide tax_amount by 100.", column(ORDERS, "tax_amount"));
    const status = await record(
      "Cancelled orders",
      "Revenue must leave out cancelled orders.",
      column(ORDERS, "status"),
    );
    const grain = await record("Grain", "One row for each order.", ORDERS);
    const users = await record("Test accounts", "Revenue from test accounts is not real.", USERS);
    const recall = (input) => vigil.memories.recall({ limit: 10, ...input });
    const found = async (input) => (await recall(input)).memories.map(({ urn }) => urn);
    return { ...vigil, record, tax, status, grain, users, recall, found };
  }

  test("a natural question finds the best match first, and an asset narrows it", async () => {
    const { found, tax, status, grain, users } = await shop();
    expect((await found({ q: "Should revenue include orders that customers cancel?" }))[0]).toBe(status);
    expect(await found({ q: "what unit is the tax amount in" })).toEqual([tax]);
    expect(await found({ q: "revenue", asset: USERS })).toEqual([users]);
    expect((await found({ asset: column(ORDERS, "status") })).sort()).toEqual([status, grain].sort());
    expect(await found({ q: "public.users", limit: 1 })).toEqual([users]);
    for (const q of ["the of and", "zebra", "' & ! ( :* \\ \0 <b>"]) expect(await found({ q })).toEqual([]);
  });

  test("an expired fact is withheld after one batched read, with its cause and not its claim", async () => {
    const { gms, recall, tax } = await shop();
    gms.ingest([WITHOUT_TAX]);
    const requests = () => Object.values(gms.requests).reduce((sum, count) => sum + count);
    const before = requests();
    const answer = await recall({ q: "tax cents" });
    expect(requests() - before).toBe(1);
    expect(answer).toMatchObject({
      verified: true,
      memories: [],
      withheld: [
        {
          urn: tax,
          reason: expect.stringContaining("tax_amount (INT) was dropped"),
          rederiveFrom: [column(ORDERS, "tax_amount")],
        },
      ],
    });
    expect(JSON.stringify(answer)).not.toMatch(/cents|Divide/);
    gms.ingest([RESTORED]);
    expect((await recall({ q: "tax cents" })).withheld).toHaveLength(1);
  });

  test("with GMS down the answer says that it is unverified", async () => {
    const { gms, recall, tax } = await shop();
    await gms.close();
    expect(await recall({ q: "tax" })).toMatchObject({
      verified: false,
      warning: expect.stringContaining("unverified"),
      memories: [{ urn: tax }],
    });
  });

  test("validate saves nothing without apply", async () => {
    const { gms, memories, tax } = await shop();
    gms.ingest([WITHOUT_TAX]);
    expect(await memories.validate({ apply: false })).toMatchObject({ checked: 4, changed: 2 });
    expect((await memories.explain({ urn: tax })).status).toBe("VALID");
    await memories.validate({ urns: [tax], apply: true });
    expect(shown(gms, tax).status).toBe("EXPIRED");
  });

  test("a change that lands while a memory is being recorded is not missed", async () => {
    const { gms, context, memories, datahub, ledger, record } = await shop();
    const fresh = table("shop.public.fresh");
    gms.ingest([entry(fresh, "schemaMetadata", schema(COLUMNS))]);
    freezeAfter(datahub.graph, "neighbours", async () => {
      await eventually(() => read.mock.settledResults.filter(({ type }) => type === "fulfilled").length >= 2);
      gms.ingest([entry(fresh, "schemaMetadata", schema({ id: "INT" }))]);
      gms.ingest([entry(fresh, "schemaMetadata", schema(COLUMNS))]);
      expect(await memories.concernedBy([{ urn: fresh }])).toEqual([]);
    });
    const read = vi.spyOn(datahub, "read");
    const urn = await record("Racing", "Racing.", fresh);
    const due = await ledger.query("select key from due_work where handler = $1", [recheck.name]);
    await recheck.run(
      due.map(({ key }) => key),
      context,
    );
    expect((await memories.explain({ urn })).history.map(({ status }) => status)).toEqual(["EXPIRED", "VALID"]);
  });

  test("a validation that wakes up late cannot save its older verdict", async () => {
    const { gms, memories, datahub, users } = await shop();
    gms.ingest([entry(USERS, "status", { removed: true })]);
    freezeAfter(datahub, "read", async () => {
      gms.ingest([entry(USERS, "status", { removed: false })]);
      await memories.revalidateWatchers([USERS]);
    });
    await memories.revalidateWatchers([USERS]);
    expect((await memories.explain({ urn: users })).history.map(({ status }) => status)).toEqual(["VALID"]);
  });

  test("a document deleted just before its verdict is written is not brought back", async () => {
    const { gms, memories, datahub, outbox, users } = await shop();
    gms.ingest([entry(USERS, "deprecation", { deprecated: true, note: "", actor: "urn:li:corpuser:etl" })]);
    await memories.revalidateWatchers([USERS]);
    freezeAfter(datahub, "read", () => gms.delete(users));
    await outbox.publish([users]);
    expect(gms.entity(users)).toBeUndefined();
  });

  test("a publisher that wakes up late cannot put its older verdict back", async () => {
    const { gms, memories, datahub, outbox, users } = await shop();
    const removed = async (flag) => {
      gms.ingest([entry(USERS, "status", { removed: flag })]);
      await memories.revalidateWatchers([USERS]);
    };
    await removed(true);
    const propose = datahub.propose.bind(datahub);
    const seen = [];
    vi.spyOn(datahub, "propose").mockImplementationOnce(async (proposals) => {
      await removed(false);
      await outbox.publish([users]);
      await propose(proposals).finally(() => seen.push(shown(gms, users).status));
    });
    await outbox.publish([users]);
    expect([...seen, shown(gms, users).status]).toEqual(["VALID", "VALID"]);
  });
});
