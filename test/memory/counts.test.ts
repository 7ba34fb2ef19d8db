import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { openLedger } from "../../src/ledger/ledger.ts";
import { countByStatus } from "../../src/memory/store/filters.ts";
import { ORDERS, REFUNDS, shop } from "../installation/rig.ts";
import { documentInfo, entry } from "../support/catalog.ts";
import { firstVersionLedger, readCapture } from "../support/first-version.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";

const NONE = { VALID: 0, SUSPECT: 0, EXPIRED: 0, UNPUBLISHED: 0 };

describe.skipIf(!hasPostgres())("the counts by status", () => {
  const postgres = usePostgres();

  test.each(["a server", "the embedded ledger"])("follow every kind of change, on %s", async (kind) => {
    const { record, change, memories, gms, drain } = await shop(kind === "a server" ? postgres : undefined);
    async function expectCounts(counts) {
      const list = (filters) => memories.list({ limit: 50, offset: 0, ...filters });
      // Every memory has both words, and each of these is counted in its own way.
      for (const filters of [{}, { q: "lesson" }, { q: "lesson text" }])
        expect((await list(filters)).counts).toEqual({ ...NONE, ...counts });
      for (const status of Object.keys(NONE))
        expect((await list({ status })).memories).toHaveLength(counts[status] ?? 0);
    }
    const urns = await Promise.all(range(12).map((at) => record(`Text ${at}.`, at < 8 ? ORDERS : REFUNDS)));
    await drain();
    await expectCounts({ VALID: 12 });
    gms.ingest([
      entry(ORDERS, "status", { removed: true }),
      entry(REFUNDS, "deprecation", { deprecated: true, note: "", actor: "urn:li:corpuser:etl" }),
    ]);
    await Promise.all([ORDERS, REFUNDS].map((urn) => memories.revalidateWatchers([urn])));
    await drain();
    await expectCounts({ EXPIRED: 8, SUSPECT: 4 });
    await change(urns[8], "status", { removed: true });
    await change(urns[9], "documentInfo", documentInfo("Another text.", { title: "A lesson" }));
    await memories.forget({ urn: urns[0] });
    await expectCounts({ EXPIRED: 7, SUSPECT: 2, UNPUBLISHED: 1, VALID: 1 });
    await change(ORDERS, "status", { removed: false });
    await expectCounts({ SUSPECT: 2, UNPUBLISHED: 1, VALID: 8 });
  });

  test("make no transaction wait for another, and count none that is rolled back", async () => {
    const { record, ledger } = await shop(postgres);
    const [one, other] = [await record("One."), await record("Other.")];
    const expire = (sql, urn) => sql.query("update memories set status = 'EXPIRED' where urn = $1", [urn]);
    const outer = ledger.transaction(async (sql) => {
      await expire(sql, one);
      await expire(ledger, other);
      throw new Error("roll back");
    });
    await expect(outer).rejects.toThrow("roll back");
    expect(await countByStatus(ledger, {})).toEqual({ ...NONE, VALID: 1, EXPIRED: 1 });
  });

  test("start from what an earlier version stored", async () => {
    const { rows } = readCapture(new URL("version-0.1.0.jsonl", import.meta.url));
    const ledger = await openLedger({ postgres: { url: await firstVersionLedger(postgres, rows) } });
    const counts = await countByStatus(ledger, {}).finally(() => ledger.close());
    const stored = rows.filter(({ table }) => table === "memories").map(({ row }) => row);
    expect(counts.EXPIRED).toBe(stored.filter(({ status }) => status === "EXPIRED").length);
    expect(counts.VALID + counts.SUSPECT + counts.EXPIRED + counts.UNPUBLISHED).toBe(stored.length);
  });
});
