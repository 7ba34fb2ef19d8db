import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { ORDERS, REFUNDS, shop, TAX } from "../installation/rig.ts";
import { column, documentInfo, entry, schema, user } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";

const WIDENED = schema({ id: "INT", tax: "BIGINT" });
const DOUBT = { incident: "urn:li:incident:late", culprit: ORDERS, summary: "It is late.", time: 1 };

describe.skipIf(!hasPostgres())("corrections", () => {
  const postgres = usePostgres();

  async function start() {
    const vigil = await shop(postgres);
    const claim = (text, more = {}) => vigil.memories.record({ title: "A lesson", text, dependsOn: [TAX], ...more });
    return { ...vigil, claim };
  }

  test("a chain serves only its end, and nothing brings an earlier link back", async () => {
    const { claim, memories, served, recall, shown, change } = await start();
    const a = await claim("Tax is in dollars.");
    const b = await claim("Tax is in cents.", { supersedes: a.urn });
    await change(ORDERS, "schemaMetadata", WIDENED);
    const c = await claim("Tax is in mills.", { supersedes: b.urn });
    expect(await recall("tax")).toMatchObject({ memories: [{ urn: c.urn }], withheld: [] });
    expect(shown(a.urn)).toMatchObject({ status: "EXPIRED", state: "UNPUBLISHED" });

    await expect(claim("Tax is in euros.", { supersedes: a.urn })).rejects.toThrow(`${c.urn} stands in its place`);
    for (const verb of ["restore", "confirm"])
      await expect(memories[verb]({ urn: a.urn })).rejects.toThrow("superseded");
    expect(await memories.causes({ limit: 9, offset: 0 })).toMatchObject({ total: 0 });
    expect(await memories.restoreReturned({})).toEqual({ restored: [] });
    const retries = [
      await claim("Tax is in dollars."),
      await claim("Tax is in dollars.", { supersedes: a.urn }),
      await claim("Tax is in cents.", { supersedes: a.urn }),
    ];
    for (const retry of retries)
      expect(retry).toMatchObject({ status: "EXPIRED", created: false, warnings: [expect.stringContaining(c.urn)] });
    const other = await claim("Ids are unique.");
    await expect(claim("Tax is in dollars.", { supersedes: other.urn })).rejects.toThrow("was taken back");
    expect(await served("dollars cents mills")).toEqual(["Tax is in mills."]);
  });

  test("a claim comes back by superseding its correction, and a late retry of that correction changes nothing", async () => {
    const { claim, served } = await start();
    const a = await claim("Tax is in dollars.");
    const b = await claim("Tax is in cents.", { supersedes: a.urn });
    const again = await claim("Tax is in dollars.", { supersedes: b.urn });
    expect([again.created, again.status, again.urn === a.urn]).toEqual([true, "VALID", false]);
    await claim("Tax is in cents.", { supersedes: a.urn });
    expect(await claim("Tax is in dollars.", { supersedes: b.urn })).toMatchObject({ urn: again.urn, created: false });
    expect(await served("tax")).toEqual(["Tax is in dollars."]);
  });

  test("forgetting a correction does not revive what it corrected, which can be corrected again", async () => {
    const { claim, memories, served } = await start();
    const a = await claim("Tax is in dollars.");
    await memories.forget({ urn: (await claim("Tax is in cents.", { supersedes: a.urn })).urn });
    expect([(await claim("Tax is in dollars.")).status, await served("tax")]).toEqual(["EXPIRED", []]);
    const c = await claim("Tax is in mills.", { supersedes: a.urn });
    expect(await memories.explain({ urn: a.urn })).toMatchObject({ supersededBy: c.urn });
  });

  test("of agents that race, one wins and the others write nothing", async () => {
    const { claim, served } = await start();
    const same = await Promise.all(range(4).map(() => claim("Tax is in dollars.")));
    expect(new Set(same.map(({ urn }) => urn)).size).toBe(1);
    const rivals = await Promise.allSettled(
      range(3).map((n) => claim(`Tax is unit ${n}.`, { supersedes: same[0].urn })),
    );
    expect(rivals.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected", "rejected"]);
    expect(await served("tax")).toHaveLength(1);

    const [x, y] = [await claim("Walrus is net."), await claim("Walrus is gross.")];
    await Promise.allSettled([
      claim("Walrus is net.", { supersedes: y.urn }),
      claim("Walrus is gross.", { supersedes: x.urn }),
    ]);
    expect(await served("walrus")).toHaveLength(1);
  });

  test("being superseded outlasts any number of other findings", async () => {
    const { claim, change, memories } = await start();
    await change(REFUNDS, "schemaMetadata", schema(Object.fromEntries(range(40).map((n) => [`c${n}`, "INT"]))));
    const old = await claim("Wide.", { dependsOn: [REFUNDS] });
    await change(REFUNDS, "schemaMetadata", schema({ id: "INT" }));
    const { urn } = await claim("Narrow.", { supersedes: old.urn });
    await memories.validate({ apply: true });
    expect(await memories.explain({ urn: old.urn })).toMatchObject({ supersededBy: urn });
  });

  test("a superseded adopted document keeps its text, and an edit does not bring it back", async () => {
    const { claim, gms, memories, change, shown, recall } = await start();
    const urn = "urn:li:document:handbook";
    const info = (text) => documentInfo(text, { relatedAssets: [{ asset: ORDERS }] });
    gms.ingest([entry(urn, "documentInfo", info("The tax is in dolars."))]);
    await memories.adopt({ urn, withdraw: false });
    const correction = await claim("Tax is in cents.", { supersedes: urn });
    await change(urn, "documentInfo", info("The tax is in dollars."));
    expect(shown(urn)).toMatchObject({ status: "EXPIRED", state: "PUBLISHED", text: "The tax is in dollars." });
    expect(await recall("tax")).toMatchObject({ memories: [{ urn: correction.urn }], withheld: [] });
  });

  test("a report can be superseded once its incident is over, and a withdrawn one is not revived", async () => {
    const { claim, memories, ledger } = await start();
    const report = {
      urn: "urn:li:document:vigil-report-1",
      title: "A lesson",
      text: "Orders is late.",
      dependsOn: [ORDERS],
    };
    await ledger.transaction(await memories.prepareReport({ ...report, incidents: [DOUBT.incident] }));
    await memories.setDoubt(ledger, DOUBT, [ORDERS]);
    await expect(claim("It is a holiday.", { supersedes: report.urn })).rejects.toThrow("still open");
    await memories.liftDoubt(ledger, DOUBT.incident);
    await ledger.transaction((sql) => memories.withdrawReports(sql, [report.urn], "It has recovered"));
    expect(await claim(report.text, { dependsOn: [ORDERS] })).toMatchObject({ urn: report.urn, status: "EXPIRED" });
    expect(await claim("It was a holiday.", { supersedes: report.urn })).toMatchObject({ status: "VALID" });
  });

  test("deriving the same answer again takes a new baseline, if its dependencies exist", async () => {
    const { claim, gms, change, memories, shown } = await start();
    const { urn } = await claim("Tax is in cents.");
    expect(await claim("Tax is in cents.")).toMatchObject({ urn, created: false, rederived: false });
    // No job has saved this change, but recall would have warned of it.
    gms.ingest([entry(ORDERS, "schemaMetadata", WIDENED)]);
    expect(await claim("Tax is in cents.")).toMatchObject({ urn, status: "VALID", rederived: true });

    await change(ORDERS, "schemaMetadata", schema({ id: "INT" }));
    await expect(claim("Tax is in cents.")).rejects.toThrow("has no column tax");
    await change(ORDERS, "schemaMetadata", schema({ id: "INT", tax: "TEXT" }));
    const again = await claim("Tax is in cents.", { supersedes: urn, recordedBy: user("agent") });
    expect(again).toMatchObject({ urn, status: "VALID", created: false, rederived: true });
    expect(shown(urn)).toMatchObject({ status: "VALID", state: "PUBLISHED", text: "Tax is in cents." });
    expect((await memories.explain({ urn })).history[0]).toMatchObject({ action: "rederived", by: user("agent") });
    expect(await memories.validate({ apply: false })).toMatchObject({ changed: 0 });
  });

  test("deriving it again does not dismiss an open incident", async () => {
    const { claim, change, memories, ledger } = await start();
    const { urn } = await claim("Tax is in cents.");
    await memories.setDoubt(ledger, DOUBT, [ORDERS]);
    expect(await claim("Tax is in cents.")).toMatchObject({ status: "SUSPECT", rederived: false });
    await change(ORDERS, "schemaMetadata", WIDENED);
    expect(await claim("Tax is in cents.")).toMatchObject({ status: "SUSPECT", rederived: true });
    expect((await memories.explain({ urn })).findings).toMatchObject([{ kind: "incident" }]);
  });

  test("recording returns the servable memories on the same columns, most alike first", async () => {
    const { claim } = await start();
    const rounding = await claim("It is rounded half up, once for each line of an invoice.");
    const old = await claim("Tax is in francs.");
    const dollars = await claim("Tax is in dollars.", { supersedes: old.urn });
    const wide = await claim("Every order has a tax, even a free one.", { dependsOn: [ORDERS] });
    await claim("One row for each order.", { dependsOn: [ORDERS] });
    await claim("Ids are in sequence.", { dependsOn: [column(ORDERS, "id")] });
    const { related } = await claim("Tax is in cents.");
    expect(related[0]).toMatchObject({ urn: dollars.urn, text: "Tax is in dollars.", status: "VALID" });
    expect(related.map(({ urn }) => urn).sort()).toEqual([dollars.urn, rounding.urn, wide.urn].sort());
  });
});
