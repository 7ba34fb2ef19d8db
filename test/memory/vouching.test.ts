import { range } from "es-toolkit";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DataHub } from "../../src/datahub/client.ts";
import { ORDERS, REFUNDS, shop, TAX } from "../installation/rig.ts";
import { column, definition, entry, owners, schema, user } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";

const taxAs = (tax: string, more = {}) => schema({ id: "INT", tax, ...more });
const DEPRECATED = { deprecated: true, note: "", actor: user("etl") };
const OUTDATED = { name: "OutdatedError" };
const PAGE = { limit: 50, offset: 0 };

describe.skipIf(!hasPostgres())("vouching", () => {
  const postgres = usePostgres();

  async function start() {
    const vigil = await shop(postgres);
    return {
      ...vigil,
      seen: async (urn) => ({ urn, revision: (await vigil.memories.explain({ urn })).revision }),
      causes: async (filters = {}) => (await vigil.memories.causes({ ...PAGE, ...filters })).causes,
      /** Changes the catalog, and lets no job see it. */
      unseen: (urn, aspect, value) => vigil.gms.ingest([entry(urn, aspect, value)]),
    };
  }

  test("a revision survives checks and harmless changes, and not a further doubt", async () => {
    const { record, change, seen, memories, sweep } = await start();
    const [one, two] = [await record("One."), await record("Two.")];
    await change(ORDERS, "schemaMetadata", taxAs("BIGINT"));
    const [first, second] = [await seen(one), await seen(two)];
    await change(ORDERS, "schemaMetadata", taxAs("BIGINT", { note: "TEXT" }));
    await change(ORDERS, "ownership", owners(user("ada")));
    await sweep();
    for (const _ of ["once", "again"]) expect(await memories.confirm(first)).toMatchObject({ status: "VALID" });
    await change(ORDERS, "deprecation", DEPRECATED);
    await expect(memories.confirm(second)).rejects.toMatchObject(OUTDATED);
    expect(await memories.confirm(await seen(two))).toMatchObject({ status: "VALID" });
  });

  test.each([true, false])(
    "a change that no job has saved is refused, and then shown (revision: %s)",
    async (sends) => {
      const { record, change, seen, unseen, memories } = await start();
      const urn = await record("One.");
      await change(ORDERS, "schemaMetadata", taxAs("BIGINT"));
      const decision = async () => (sends ? seen(urn) : { urn });
      const before = await decision();
      unseen(ORDERS, "deprecation", DEPRECATED);
      await expect(memories.confirm(before)).rejects.toThrow(/changed since it was shown.*deprecated/);
      expect((await memories.explain({ urn })).findings).toHaveLength(2);
      expect(await memories.confirm(await decision())).toMatchObject({ status: "VALID" });
    },
  );

  test("a second retype, and an edit far into a long text, each move the revision", async () => {
    const { record, change, seen, memories } = await start();
    const term = "urn:li:glossaryTerm:net";
    const long = (start, end) => definition(`${start} ${"word ".repeat(500)} ${end}`);
    await change(term, "glossaryTermInfo", long("Before", "tax"));
    const [retyped, redefined] = [await record("One."), await record("Two.", term)];
    await change(ORDERS, "schemaMetadata", taxAs("TEXT"));
    await change(term, "glossaryTermInfo", long("After", "tax"));
    const shown = [await seen(retyped), await seen(redefined)];
    await change(ORDERS, "schemaMetadata", taxAs("DATE"));
    await change(term, "glossaryTermInfo", long("After", "refunds"));
    await expect(memories.restore(shown[0])).rejects.toThrow("from INT to DATE");
    await expect(memories.confirm(shown[1])).rejects.toMatchObject(OUTDATED);
    expect(await memories.restore(await seen(retyped))).toMatchObject({ status: "VALID" });
    expect(await memories.confirm(await seen(redefined))).toMatchObject({ status: "VALID" });
  });

  test("a cause is confirmed whole, and a memory with a further change is not among it", async () => {
    const { record, change, causes, memories, shown } = await start();
    const plain = await Promise.all(range(3).map((n) => record(`Plain ${n}.`)));
    const both = await record("Both.", TAX, { dependsOn: [TAX, REFUNDS] });
    await change(ORDERS, "schemaMetadata", taxAs("BIGINT"));
    await change(REFUNDS, "deprecation", DEPRECATED);
    const [widened, twofold] = await causes();
    expect([widened, twofold]).toMatchObject([
      { status: "SUSPECT", memories: 3, changes: [expect.stringContaining("widened")] },
      { memories: 1, examples: [both], changes: [expect.any(String), expect.any(String)] },
    ]);
    expect((await memories.list({ ...PAGE, cause: widened.id })).total).toBe(3);
    const decision = { cause: widened.id, revision: widened.revision, by: user("ada") };
    await expect(memories.restoreCause(decision)).rejects.toThrow("confirm them instead");
    expect((await memories.confirmCause(decision)).decided.map(({ urn }) => urn)).toEqual(plain.toSorted());
    expect([...plain, both].map((urn) => shown(urn).status)).toEqual(["VALID", "VALID", "VALID", "SUSPECT"]);
    await expect(memories.confirmCause(decision)).rejects.toMatchObject(OUTDATED);
  });

  test("a cause is refused whole if a memory has left it, or if the catalog has moved under any of them", async () => {
    const { record, change, causes, memories, unseen } = await start();
    const [leaving] = [
      await record("One."),
      await record("Two."),
      await record("Three.", TAX, { dependsOn: [TAX, REFUNDS] }),
    ];
    await change(ORDERS, "schemaMetadata", taxAs("TEXT"));
    const decision = async () => causes().then(([{ id, revision }]) => ({ cause: id, revision }));
    const first = await decision();
    await record("Corrected.", TAX, { supersedes: leaving });
    await expect(memories.restoreCause(first)).rejects.toMatchObject(OUTDATED);
    const second = await decision();
    unseen(REFUNDS, "deprecation", DEPRECATED);
    await expect(memories.restoreCause(second)).rejects.toThrow("deprecated");
    expect((await causes()).map((cause) => cause.memories)).toEqual([1, 1]);
    expect((await memories.restoreCause(await decision())).decided).toMatchObject([{ status: "VALID" }]);
  });

  test("memories whose dependency is still gone are skipped", async () => {
    const { record, change, causes, memories } = await start();
    const [onColumn, onTable] = [await record("Column."), await record("Table.", ORDERS)];
    await change(ORDERS, "schemaMetadata", schema({ id: "INT" }));
    const [{ id, revision }] = await causes();
    expect(await memories.restoreCause({ cause: id, revision })).toMatchObject({
      decided: [{ urn: onTable }],
      skipped: [{ urn: onColumn, reason: expect.stringContaining("no column tax") }],
    });
  });

  test("owner and domain narrow a list, the causes and a decision", async () => {
    const { record, change, causes, memories, gms } = await start();
    const [finance, billing, model] = ["urn:li:domain:f1", "urn:li:domain:b2", REFUNDS.replace("postgres", "dbt")];
    gms.ingest([
      entry(finance, "domainProperties", { name: "Finance" }),
      entry(billing, "domainProperties", { name: "Billing", parentDomain: finance }),
      entry(model, "domains", { domains: [billing] }),
      entry(REFUNDS, "siblings", { siblings: [model], primary: false }),
    ]);
    await gms.settle();
    const [tax, refund] = [
      await record("Tax."),
      await record("Refund.", TAX, { dependsOn: [TAX, column(REFUNDS, "id")] }),
    ];
    await change(REFUNDS, "ownership", owners("urn:li:corpGroup:payments"));
    await change(ORDERS, "schemaMetadata", taxAs("BIGINT"));
    const listed = async (filters) => (await memories.list({ ...PAGE, ...filters })).memories.map(({ urn }) => urn);
    for (const filters of [
      { owner: "payments" },
      { owner: "urn:li:corpGroup:payments" },
      { domain: "finance" },
      { domain: billing },
    ])
      expect(await listed(filters)).toEqual([refund]);
    expect(await listed({ owner: "nobody" })).toEqual([]);
    await expect(listed({ domain: "Sales" })).rejects.toThrow("no domain Sales");

    const [{ id, revision }] = await causes({ domain: "Finance" });
    await expect(memories.confirmCause({ cause: id, revision })).rejects.toMatchObject(OUTDATED);
    await memories.confirmCause({ cause: id, revision, domain: "Finance" });
    expect(await listed({ status: "SUSPECT" })).toEqual([tax]);

    const read = vi.spyOn(DataHub.prototype, "read");
    onTestFinished(() => read.mockRestore());
    expect(await causes({ domain: billing })).toEqual([]);
    expect(read.mock.calls.flatMap(([urns]) => [...urns])).toEqual([billing, ORDERS]);
  });
});
