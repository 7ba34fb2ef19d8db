import { mapValues } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { MEMORY_OPERATIONS } from "../../src/memory/api.ts";
import { usePostgres } from "../incidents/stepped.ts";
import { shop } from "../installation/rig.ts";
import { schema, table } from "../support/catalog.ts";
import { firstVersionLedger, readCapture } from "../support/first-version.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { endpoint, replica } from "./recall/rig.ts";

// The file holds what version 0.1.0 stored for the memories that `urns` names, and what it listed. GMS was refusing
// writes for the three whose names begin with "pending", so their last change is still in the outbox.
const { urns, listed, rows, aspects } = readCapture(new URL("version-0.1.0.jsonl", import.meta.url));

const SHOWN = {
  valid: "VALID",
  suspect: "SUSPECT",
  expired: "EXPIRED",
  superseded: "EXPIRED",
  successor: "VALID",
  lapsed: "EXPIRED",
  adopted: "VALID",
  adoptedWithdrawn: "EXPIRED",
  pendingVerdict: "EXPIRED",
  adoptedForgotten: undefined,
  deleted: undefined,
};

describe.skipIf(!hasPostgres())("the memories that version 0.1.0 stored", () => {
  const postgres = usePostgres();
  const oldLedger = { freshDatabase: () => firstVersionLedger(postgres, rows) };
  const start = (server) => shop(server, { sandbox: { proposals: aspects } });
  const list = async ({ memories }) => (await memories.list({ limit: 100, offset: 0, reveal: true })).memories;

  test("open whole, with their history, before any sweep", async () => {
    const vigil = await start(oldLedger);
    expect(await list(vigil)).toMatchObject(listed);
    for (const { urn } of listed) {
      const explained = MEMORY_OPERATIONS.explain.output.parse(await vigil.memories.explain({ urn, reveal: true }));
      const history = rows.filter(({ table, row }) => table === "memory_history" && row.memory === urn);
      expect(explained.history).toEqual(history.map(({ row }) => row.body).reverse());
    }
    const [owner] = listed[0].escalateTo;
    const owned = await vigil.memories.list({ owner, limit: 100, offset: 0, reveal: false });
    expect(owned.total).toBe(listed.filter(({ escalateTo }) => escalateTo.includes(owner)).length);
    const { causes } = await vigil.memories.causes({ limit: 100, offset: 0 });
    const undecided = causes.flatMap(({ examples }) => examples);
    expect([urns.expired, urns.superseded].map((urn) => undecided.includes(urn))).toEqual([true, false]);
    expect(await vigil.served("pendingNew")).toEqual(["The pendingNew claim: café ✓."]);
  });

  test("are indexed again, by words and by meaning", async () => {
    const vigil = await start(oldLedger);
    const withModel = replica(vigil, (await endpoint()).settings);
    await withModel.updateSearchIndex();
    expect(await vigil.served("cafe pending_new")).toContain("The pendingNew claim: café ✓.");
    expect((await vigil.memories.list({ q: "cafe new", limit: 9, offset: 0 })).memories).toMatchObject([
      { urn: urns.pendingNew },
    ]);
    expect(await vigil.ledger.query("select from memory_vectors where vector is not null")).toHaveLength(listed.length);
    const miscounted = await vigil.ledger.query(
      `select word from word_counts where memories <>
         (select count(*) from memory_search where word = '' or word = any (tsvector_to_array(words)))`,
    );
    expect(miscounted).toEqual([]);
  });

  test("have their pending writes published, their forgotten texts erased and their audits detached", async () => {
    const vigil = await start(oldLedger);
    await vigil.drain();
    await vigil.sweep();
    await vigil.sweep();
    expect(await list(vigil)).toMatchObject(listed);
    expect(vigil.shown(urns.pendingNew)).toMatchObject({ status: "VALID", state: "PUBLISHED" });
    expect(await vigil.everything()).not.toMatch(/The (pendingF|f)orgotten claim/);
    expect([urns.forgotten, urns.pendingForgotten].map(vigil.gms.entity)).toEqual([undefined, undefined]);
    const audits = vigil.gms.urns("document").filter((urn) => urn.includes("vigil-audit"));
    expect(audits).toHaveLength(6);
    for (const { documentInfo } of audits.map(vigil.gms.entity))
      expect(documentInfo).toMatchObject({
        relatedAssets: [],
        contents: { text: expect.stringContaining("](/dataset/") },
      });
  });

  test.each([
    ["from its ledger", oldLedger],
    ["from DataHub alone", postgres],
  ])("carry on %s", async (_, server) => {
    const vigil = await start(server);
    await vigil.sweep();
    expect(mapValues(SHOWN, (_, name) => vigil.shown(urns[name]).status)).toEqual(SHOWN);
    expect(vigil.shown(urns.adoptedForgotten).text).toBe("The adoptedForgotten claim.");

    await vigil.change(table("shop.removed"), "status", { removed: false });
    await vigil.change(table("shop.dropped"), "schemaMetadata", schema({ id: "INT", tax: "INT" }));
    await vigil.memories.restore({ urn: urns.expired });
    await vigil.change(table("shop.sound"), "schemaMetadata", schema({ id: "INT" }));
    for (const name of ["lapsed", "adoptedWithdrawn", "expired"])
      expect(vigil.shown(urns[name])).toMatchObject({
        status: "VALID",
        text: expect.stringContaining(`The ${name} claim`),
      });
    expect([urns.superseded, urns.valid].map((urn) => vigil.shown(urn).status)).toEqual(["EXPIRED", "EXPIRED"]);
  });
});
