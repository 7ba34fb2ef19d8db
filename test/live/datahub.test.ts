import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import getPort from "get-port";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { pointOn, post, SOUND, stalled, taxiFleet } from "../incidents/taxi.ts";
import {
  column,
  definition,
  documentInfo,
  entry,
  owners,
  schema,
  table,
  tags,
  terms,
  upstreams,
  user,
} from "../support/catalog.ts";
import { scratchFolder, spawnDaemon, vigil } from "../support/vigil.ts";
import { openGms, type RemoteGms } from "./gms.ts";

// These run against any GMS, so they use its HTTP APIs alone, and name everything after the run.

const RUN = `t${randomBytes(4).toString("hex")}`;
const COLUMNS = { id: "INT", quantity: "INT", status: "VARCHAR(50)" };

/** A real GMS's events and indexes can trail a write by many seconds. */
const soon = <Result>(check: () => Promise<Result>): Promise<Result> =>
  vi.waitFor(check, { timeout: 120_000, interval: 250 });

describe(`Vigil with ${process.env.VIGIL_TEST_GMS ?? "a sandbox"}`, { timeout: 400_000 }, () => {
  const fleet = taxiFleet(`${RUN}w`);
  const recorded: string[] = [];
  let gms: RemoteGms;
  let daemon: Awaited<ReturnType<typeof spawnDaemon>>;

  /** Each start has an empty ledger. */
  async function start(): Promise<void> {
    daemon = await spawnDaemon({ ...gms.settings, ...fleet.settings, guards: { every: "3s", max_gap: "3s" } });
  }

  async function newTable(name: string): Promise<string> {
    const urn = table(`${RUN}.${name}`);
    await gms.write(entry(urn, "schemaMetadata", schema(COLUMNS)));
    return urn;
  }

  async function record(text: string, dependency: string, supersedes?: string): Promise<string> {
    const { urn } = await daemon.call("record", { title: RUN, text, dependsOn: [dependency], supersedes });
    recorded.push(urn);
    await shows(urn, { status: "VALID", state: "PUBLISHED", text });
    return urn;
  }

  const shows = (urn: string, wanted: object): Promise<void> =>
    soon(async () => expect(await gms.shown(urn)).toMatchObject(wanted));

  beforeAll(async () => {
    gms = await openGms();
  });
  afterAll(() => gms?.close());

  test("the write test passes", async () => {
    const config = join(scratchFolder(), "vigil.json");
    writeFileSync(config, JSON.stringify({ ...gms.settings, http: { port: await getPort({ host: "127.0.0.1" }) } }));
    const { code, stdout } = await vigil(["doctor", "--write-test", "--json", "--config", config]);
    expect([code, JSON.parse(stdout).checks.filter(({ status }) => status === "fail")]).toEqual([0, []]);
  });

  describe("a running daemon", () => {
    beforeAll(start);
    afterAll(async () => {
      await Promise.allSettled(recorded.map((urn) => daemon.call("forget", { urn })));
      await daemon?.stop();
    });

    test("a dropped column withdraws the memories on it, and no others", async () => {
      const orders = await newTable("orders");
      const doomed = await record("Parcels are counted in quantity. Café ✓", column(orders, "quantity"));
      const spared = await record("Ids are unique.", column(orders, "id"));
      await gms.write(entry(orders, "schemaMetadata", schema({ id: "INT", units: "BIGINT", status: "VARCHAR(50)" })));
      await shows(doomed, { status: "EXPIRED", state: "UNPUBLISHED", tags: ["vigil.expired"] });
      expect((await gms.shown(doomed)).text).not.toContain("Parcels");

      const successor = await record("Parcels are counted in units.", column(orders, "units"), doomed);
      const { memories, withheld } = await daemon.call("recall", { asset: orders });
      expect(memories.map(({ urn }) => urn).sort()).toEqual([spared, successor].sort());
      expect(withheld).toEqual([]);
      const asset = `${RUN.toUpperCase()}.ORDERS.Units`;
      await soon(async () =>
        expect((await daemon.call("list", { asset })).memories).toMatchObject([{ urn: successor }]),
      );
    });

    test("one change withdraws many memories, under one audit", async () => {
      const events = await newTable("events");
      const urns = [];
      for (let at = 0; at < 25; at++) urns.push(await record(`Fact ${at}.`, column(events, "status")));
      await gms.write(entry(events, "schemaMetadata", schema({ id: "INT" })));
      for (const urn of urns) await shows(urn, { status: "EXPIRED", state: "UNPUBLISHED", tags: ["vigil.expired"] });
      // The second look at a new memory may save some of the verdicts before the event's job does.
      const audits = await Promise.all(
        urns.map(async (urn) => (await daemon.call("explain", { urn })).history[0].auditUrn),
      );
      expect(new Set(audits).size).toBeLessThan(urns.length);
      await shows(audits[0], { title: expect.stringContaining("went from VALID to EXPIRED") });
    });

    test("a term is found by the name in its URN", async () => {
      const term = `urn:li:glossaryTerm:Finance.Margin${RUN}`;
      await gms.write(entry(term, "glossaryTermInfo", { definition: "Revenue less cost.", termSource: "INTERNAL" }));
      const urn = await soon(() => record("Margin is net.", `margin${RUN}`));
      expect((await daemon.call("explain", { urn })).dependsOn).toEqual([term]);
    });

    test("a redefined term casts doubt until someone confirms, and a person's tag stays throughout", async () => {
      const [refunds, term, tag] = [await newTable("refunds"), `urn:li:glossaryTerm:${RUN}`, `urn:li:tag:${RUN}`];
      await gms.write(
        entry(tag, "tagProperties", { name: RUN }),
        entry(term, "glossaryTermInfo", definition("Money paid back within 30 days.")),
        entry(refunds, "glossaryTerms", terms(term)),
      );
      const urn = await record("Refunds settle within a month.", refunds);
      await gms.write(entry(urn, "globalTags", tags(tag)));
      await gms.write(entry(term, "glossaryTermInfo", definition("Money paid back within 90 days.")));
      await shows(urn, { status: "SUSPECT", state: "PUBLISHED", tags: [RUN, "vigil.suspect"] });
      await daemon.call("confirm", { urn });
      await shows(urn, { status: "VALID", tags: [RUN] });
    });

    test("a soft delete withdraws a memory only while it lasts, and a new owner is told of it", async () => {
      const [carts, text] = [await newTable("carts"), "Carts expire overnight."];
      const urn = await record(text, carts);
      await gms.write(entry(carts, "status", { removed: true }));
      await shows(urn, { status: "EXPIRED", state: "UNPUBLISHED" });
      await gms.write(entry(carts, "status", { removed: false }), entry(carts, "ownership", owners(user(RUN))));
      await shows(urn, { status: "VALID", state: "PUBLISHED", text, escalateTo: [user(RUN)] });
    });

    test("a breaking change upstream casts doubt, and a hard delete withdraws", async () => {
      const [raw, mart] = [await newTable("raw"), await newTable("mart")];
      await gms.write(entry(mart, "upstreamLineage", upstreams(raw)));
      const urn = await record("The mart has one row for each order.", mart);
      await gms.write(entry(raw, "schemaMetadata", schema({ id: "INT" })));
      await shows(urn, { status: "SUSPECT" });
      await gms.delete(mart);
      await shows(urn, { status: "EXPIRED" });
    });

    test("an adopted document is tagged when it expires, and keeps its text", async () => {
      const [stock, urn, text] = [await newTable("stock"), `urn:li:document:${RUN}`, "Stock is counted on Mondays."];
      await gms.write(entry(urn, "documentInfo", documentInfo(text, { relatedAssets: [{ asset: stock }] })));
      await daemon.call("adopt", { urn });
      recorded.push(urn);
      await gms.write(entry(stock, "schemaMetadata", schema({ id: "INT" })));
      await shows(urn, { status: "EXPIRED", state: "PUBLISHED", text, tags: ["vigil.expired"] });
    });

    test("a regression is traced to a stale table, which is marked until it recovers", async () => {
      const entries = [];
      const loader = { ingest: (more) => entries.push(...more), settle: () => gms.write(...entries) };
      const { model, staging, load } = await fleet.pipeline(loader, stalled(3));
      await post(daemon, "/api/metrics", pointOn(model, 1, 0.3));
      const { id, reportUrn, assertionUrn } = await soon(async () => {
        const { diagnoses } = await daemon.call("diagnoses", { model });
        expect(diagnoses).toMatchObject([
          { culpritUrn: staging, failureClass: "stale", reportUrn: expect.any(String) },
        ]);
        return diagnoses[0];
      });
      const [{ urn: incidentUrn }] = (await daemon.call("explainDiagnosis", { id })).incidents;
      const marks = async (): Promise<object> => ({
        tags: (await gms.shown(staging)).tags,
        incident: (await gms.entity(incidentUrn))?.incidentInfo.status.state,
        report: (await gms.shown(reportUrn)).status,
        guarded: (await gms.entity(assertionUrn))?.assertionInfo !== undefined,
      });
      const blamed = { tags: ["vigil.rootCause"], incident: "ACTIVE", report: "VALID", guarded: true };
      await soon(async () => expect(await marks()).toEqual(blamed));
      load(SOUND);
      await soon(async () =>
        expect(await marks()).toEqual({ ...blamed, tags: [], incident: "RESOLVED", report: "EXPIRED" }),
      );
      await daemon.call("removeGuard", { urn: staging });
      expect((await daemon.call("deadLetters", {})).deadLetters).toEqual([]);
    });

    test("with its ledger lost, Vigil rebuilds its memories and finds what changed meanwhile", async () => {
      const [kept, changed] = [await newTable("kept"), await newTable("changed")];
      const [valid, stale] = [
        await record("Nothing changes here.", kept),
        await record("Status is never null.", changed),
      ];
      // The rebuild finds Vigil's records through the search index.
      await soon(async () =>
        expect(await gms.indexedRecords()).toEqual(
          expect.arrayContaining([valid, stale].map((urn) => expect.stringContaining(urn))),
        ),
      );
      await daemon.stop();
      await gms.write(entry(changed, "schemaMetadata", schema({ id: "INT" })));
      await start();
      await shows(stale, { status: "EXPIRED" });
      await soon(async () =>
        expect(await daemon.call("recall", { asset: kept })).toMatchObject({ memories: [{ urn: valid }] }),
      );
    });
  });
});
