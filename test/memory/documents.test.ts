import { describe, expect, test } from "vitest";
import { column, documentInfo, entry, owners, schema, tags, user } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { eventually } from "../support/vigil.ts";

const WITHOUT_QUANTITY = schema({ id: "INT", status: "VARCHAR(50)" });

describe.skipIf(!hasPostgres())("documents", () => {
  const stack = useStack({ settings: { memories: { adopt: [{ subtype: "Insight", withdraw: "true" }] } } });
  let documents = 0;

  /** Writes a document as DataHub's save_document does: all of documentInfo, published. */
  function save(text, assets, { urn = `urn:li:document:shared-${++documents}`, subtype } = {}) {
    const info = entry(urn, "documentInfo", documentInfo(text, { relatedAssets: assets.map((asset) => ({ asset })) }));
    stack.gms.ingest(subtype ? [info, entry(urn, "subTypes", { typeNames: [subtype] })] : [info]);
    return urn;
  }

  async function expired(text) {
    const orders = stack.table();
    const urn = await stack.record(text, column(orders, "quantity"));
    stack.write(orders, "schemaMetadata", WITHOUT_QUANTITY);
    await stack.becomes(urn, "EXPIRED");
    return { orders, urn };
  }

  test("an adopted document rests on the columns that it names, and keeps its text on expiry", async () => {
    const [orders, other] = [stack.table(), stack.table({ price: "INT" })];
    const urn = save("`Quantity` counts okapis; ids do not.", [orders, other]);
    stack.write(urn, "ownership", owners(user("author")));
    expect((await stack.call("adopt", { urn })).dependsOn).toEqual([other, column(orders, "quantity")]);
    stack.write(orders, "schemaMetadata", WITHOUT_QUANTITY);
    const shown = await stack.becomes(urn, "EXPIRED");
    expect(shown).toMatchObject({
      state: "PUBLISHED",
      text: expect.stringContaining("okapis"),
      tags: ["vigil.expired"],
      escalateTo: [user("author")],
    });
    expect(await stack.call("recall", { q: "okapis" })).toMatchObject({ memories: [], withheld: [{ urn }] });
  });

  test("the tag and a rule adopt; nothing else is touched", async () => {
    const orders = stack.table();
    const [byTag, byRule, bystander] = [
      save("Tagged.", [orders]),
      save("Ruled.", [orders], { subtype: "Insight" }),
      save("Mine.", [orders]),
    ];
    const untouched = stack.gms.entity(bystander);
    stack.write(byTag, "globalTags", tags("urn:li:tag:vigil.watch"));
    await Promise.all([stack.becomes(byTag, "VALID"), stack.becomes(byRule, "VALID")]);
    stack.write(orders, "schemaMetadata", WITHOUT_QUANTITY);
    expect(await stack.becomes(byTag, "EXPIRED")).toMatchObject({ state: "PUBLISHED", text: "Tagged." });
    expect(await stack.becomes(byRule, "EXPIRED")).toMatchObject({
      state: "UNPUBLISHED",
      text: expect.stringContaining("withdrew"),
    });
    expect(stack.gms.entity(bystander)).toEqual(untouched);

    for (const urn of [byTag, byRule]) await stack.call("forget", { urn });
    await stack.quiet();
    expect([byTag, byRule].map(stack.shown)).toMatchObject([
      { status: undefined, tags: [], text: "Tagged." },
      { status: undefined, tags: [], text: "Ruled.", state: "PUBLISHED" },
    ]);
    stack.write(byTag, "globalTags", tags("urn:li:tag:vigil.watch"));
    await stack.becomes(byTag, "VALID");
  });

  test("a document with nothing to rest on is refused", async () => {
    await expect(stack.call("adopt", { urn: save("Alone.", []) })).rejects.toThrow("no related asset");
    await expect(stack.call("adopt", { urn: "urn:li:document:none" })).rejects.toThrow("no document");
    expect(stack.gms.entity("urn:li:document:none")).toBeUndefined();
  });

  test("republished with the same text, an expired memory is withdrawn again", async () => {
    const { orders, urn } = await expired("Still wrong.");
    save("Still  wrong.\n", [orders], { urn });
    await eventually(() => stack.shown(urn).state === "UNPUBLISHED");
    expect(stack.shown(urn).text).not.toContain("wrong");
  });

  test("an edited text is a new claim, which no old verdict overwrites", async () => {
    const { orders, urn } = await expired("Quantity counts tapirs.");
    save("Status counts tapirs now.", [orders], { urn });
    expect(await stack.becomes(urn, "VALID")).toMatchObject({
      state: "PUBLISHED",
      text: "Status counts tapirs now.",
      tags: [],
    });
    expect((await stack.call("recall", { q: "tapirs" })).memories).toMatchObject([
      { urn, dependsOn: [column(orders, "status")] },
    ]);
  });

  test("a deleted document is neither recreated nor recalled; an unpublished one stays so", async () => {
    const orders = stack.table();
    const [hard, soft, draft] = await Promise.all(
      ["Hard", "Soft", "Draft"].map((word) => stack.record(`${word} lemurs.`, orders)),
    );
    stack.gms.delete(hard);
    stack.write(soft, "status", { removed: true });
    stack.write(draft, "documentInfo", { ...stack.gms.entity(draft).documentInfo, status: { state: "UNPUBLISHED" } });
    expect(await stack.call("recall", { q: "lemurs" })).toMatchObject({ memories: [], withheld: [{ urn: draft }] });
    await stack.quiet();
    stack.write(orders, "status", { removed: true });
    await stack.becomes(draft, "EXPIRED");
    stack.write(orders, "status", { removed: false });
    expect(await stack.becomes(draft, "VALID")).toMatchObject({ state: "UNPUBLISHED", text: "Draft lemurs." });
    await stack.quiet();
    expect([stack.gms.entity(hard), stack.gms.entity(soft).status]).toEqual([undefined, { removed: true }]);

    stack.write(soft, "status", { removed: false });
    const again = await stack.record("Hard lemurs.", orders);
    await stack.quiet();
    expect((await stack.call("recall", { q: "lemurs" })).memories.map(({ urn }) => urn).sort()).toEqual(
      [again, soft].sort(),
    );
  });
});
