import { renameSync } from "node:fs";
import { createServer } from "node:net";
import { range } from "es-toolkit";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import revalidateMemories from "../../../handlers/revalidate-memories.ts";
import { digest } from "../../../src/base/digest.ts";
import { resourceIntent, resourceUrn } from "../../../src/datahub/resources.ts";
import { datasetUrn } from "../../../src/datahub/urn.ts";
import { usePostgres } from "../../incidents/stepped.ts";
import { column, entry, schema, table } from "../../support/catalog.ts";
import { hasPostgres } from "../../support/services/postgres.ts";
import { eventually } from "../../support/vigil.ts";
import { ACTIVE, DAY, DRIVERS, fleet, HOUR, MINUTE, ORDERS, ORDERS_MODEL, UNIQUE } from "./rig.ts";

const DEPRECATED = { deprecated: true, note: "", actor: "urn:li:corpuser:etl" };

/** A memory that its check has expired. */
async function failing(vigil) {
  const { urn } = await vigil.record({ check: ACTIVE });
  vigil.database.activate(3137);
  await vigil.after(6 * HOUR);
  await vigil.after(5 * MINUTE);
  expect(vigil.shown(urn).status).toBe("EXPIRED");
  return urn;
}

async function changed(vigil, urn, aspect, value) {
  vigil.gms.ingest([entry(urn, aspect, value)]);
  await revalidateMemories.run([urn], vigil.context);
}

describe.skipIf(!hasPostgres())("memories with a date or a check", () => {
  const postgres = usePostgres();

  describe("recording", () => {
    test("runs the check once, on a sibling too, and says that it passed", async () => {
      const vigil = await fleet(postgres);
      const saved = await vigil.record({ dependsOn: [column(ORDERS_MODEL, "order_id")], check: UNIQUE });
      expect(saved).toMatchObject({ status: "VALID", check: { tables: [ORDERS], lastRun: { outcome: "pass" } } });
      await vigil.after(HOUR);
      expect(vigil.queries).toHaveLength(1);
    });

    test("refuses bad input, a failing check and one that can never run, and writes nothing", async () => {
      const vigil = await fleet(postgres);
      const before = vigil.gms.urns();
      for (const [given, message] of [
        [{ check: { ...ACTIVE, expect: 5000 } }, /did not give the expected answer/],
        [{ check: { sql: "SELECT id FROM drivers", expect: 1 } }, /exactly one row/],
        [{ check: { sql: "SELECT MAX(nope) FROM drivers", expect: 1 } }, /could not be run.*refused the query.*sqlite/],
        [{ check: { sql: 'SELECT COUNT("nope") FROM drivers', expect: 5000 } }, /could not be run/],
        [{ check: { sql: "SELECT MAX(amount) FROM salaries", expect: 1 } }, /reads salaries.*main\.drivers/],
        [{ check: { ...ACTIVE, expect: "4,200" } }, /check\.expect: use a number without quotes/],
        [{ check: { sql: ACTIVE.sql } }, /check\.expect: is required/],
        [{ check: { ...ACTIVE, expect: true } }, /take no tolerance/],
        [{ check: { ...ACTIVE, expect: 0 } }, /give tolerance instead/],
        [{ check: { ...ACTIVE, tolerance: -1 } }, /check\.tolerance/],
        [{ check: { ...ACTIVE, sql: `${ACTIVE.sql}${" ".repeat(10_000)}` } }, /check\.sql.*10000/],
        [{ expiresAt: "2020-01-01" }, /has passed, for it is now/],
        [{ expiresAt: "31/03/2030" }, /expiresAt: use a duration/],
        [{ expiresAt: "2030-02-30" }, /expiresAt: use a duration/],
        [{ expiresAt: "30" }, /expiresAt: use a duration/],
        [{ expiresAt: "99999999999999d" }, /within 100 years/],
      ])
        await expect(vigil.record(given), JSON.stringify(given)).rejects.toThrow(message);
      await vigil.drain();
      expect(vigil.gms.urns()).toEqual(before);
      expect(await vigil.ledger.query("select from memories union all select from memory_checks")).toEqual([]);
    });

    test("needs a connection that serves the table and allows checks", async () => {
      const vigil = await fleet(postgres, { warehouse: { allow_checks: undefined } });
      await expect(vigil.record({ check: ACTIVE })).rejects.toThrow(/sqlite warehouse does not allow.*allow_checks/);
      const topic = datasetUrn("kafka", "drivers");
      vigil.gms.ingest([entry(topic, "schemaMetadata", schema({ id: "INT" }))]);
      await expect(vigil.record({ check: ACTIVE, dependsOn: [topic] })).rejects.toThrow(/no warehouse connection/);
      expect(vigil.warehouses.read).not.toHaveBeenCalled();
      expect(await vigil.record({ expiresAt: "30d" })).toMatchObject({ status: "VALID", check: null });
    });

    test("keeps a memory whose warehouse is down, and runs its check later", async () => {
      const vigil = await fleet(postgres);
      renameSync(vigil.database.path, `${vigil.database.path}.away`);
      const { urn, check } = await vigil.record({ check: ACTIVE });
      expect(check.lastRun).toMatchObject({ outcome: "unknown", why: expect.stringContaining("there is no file") });
      renameSync(`${vigil.database.path}.away`, vigil.database.path);
      await vigil.after(5 * MINUTE);
      expect((await vigil.explain(urn)).check.lastRun).toMatchObject({ outcome: "pass", why: null });
    });

    test("runs only so many checks an hour, failed ones included", async () => {
      const vigil = await fleet(postgres, { checks: { per_hour: 3 } });
      const guesses = await Promise.allSettled(
        range(8).map((n) => vigil.record({ check: { ...ACTIVE, expect: n + 1 } })),
      );
      expect(guesses.filter(({ reason }) => reason.statusCode === 429)).toHaveLength(5);
      expect(vigil.queries).toHaveLength(3);
      const { urn } = await vigil.record();
      expect((await vigil.call("amend", { urn, check: ACTIVE })).check.lastRun.outcome).toBe("pass");
      await vigil.ledger.query("update check_quotas set since = since - interval '1 hour'");
      expect((await vigil.record({ check: ACTIVE })).check.lastRun.outcome).toBe("pass");
    });

    test("the same claim again updates the date and the check, and keeps what it leaves out", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ check: ACTIVE, expiresAt: "1d" });
      const exact = { sql: ACTIVE.sql, expect: 4187 };
      const expiresAt = new Date(Date.now() + 30 * DAY).toISOString();
      expect(await vigil.record({ check: exact })).toMatchObject({ urn, created: false });
      await vigil.record({ expiresAt });
      await vigil.record();
      await expect(vigil.record({ check: { ...exact, expect: 1 }, expiresAt: "2d" })).rejects.toThrow(
        /nothing was saved/,
      );
      const explained = await vigil.explain(urn);
      expect(explained).toMatchObject({ expiresAt, check: { definition: exact, lastRun: { outcome: "pass" } } });
      expect(explained.history.map(({ action }) => action)).toEqual(["amended", "amended", "recorded"]);
    });

    test("the same claim again is refused while its check fails", async () => {
      const vigil = await fleet(postgres);
      await failing(vigil);
      await expect(vigil.record()).rejects.toThrow(/did not give the expected answer/);
      renameSync(vigil.database.path, `${vigil.database.path}.away`);
      await expect(vigil.record({ check: { ...ACTIVE, expect: 1 } })).rejects.toThrow(/could not be run/);
      renameSync(`${vigil.database.path}.away`, vigil.database.path);
      vigil.database.activate(4200);
      expect(await vigil.record()).toMatchObject({ status: "VALID", created: false });
    });
  });

  describe("an expiry date", () => {
    test("is kept by recall before any job has run, even while GMS is down", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ expiresAt: "1h" });
      await vigil.drain();
      vi.setSystemTime(Date.now() + HOUR - 1);
      expect(await vigil.served("drivers")).toHaveLength(1);
      vi.setSystemTime(Date.now() + 1);
      const withheld = [{ urn, reason: expect.stringContaining("Its expiry date has passed") }];
      expect(await vigil.recall("drivers")).toMatchObject({ verified: true, memories: [], withheld });
      vi.spyOn(vigil.datahub, "read").mockRejectedValue(new Error("down"));
      expect(await vigil.recall("drivers")).toMatchObject({ verified: false, memories: [], withheld });
      expect(vigil.shown(urn).status).toBe("VALID");
    });

    test("is approached in steps when it is far off", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ expiresAt: "20d" });
      const waits = () =>
        vigil.ledger.query(
          "delete from due_work where handler = 'expire-memories' returning round(extract(epoch from due_at - now()) / 86400)::int as days",
        );
      for (const days of [14, 6]) {
        expect(await waits()).toEqual([{ days }]);
        expect(vigil.shown(urn).status).toBe("VALID");
        vi.setSystemTime(Date.now() + days * DAY);
        await vigil.memories.checks.expire([urn]);
        await vigil.drain();
      }
      expect(await waits()).toEqual([]);
      expect(vigil.shown(urn)).toMatchObject({ status: "EXPIRED", state: "UNPUBLISHED" });
      expect(await vigil.notices()).toEqual([{ event: "memory.expired" }]);
    });

    test("that has passed stops confirm, restore and recording, until it is moved or removed", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ expiresAt: "1h" });
      vi.setSystemTime(Date.now() + HOUR);
      for (const name of ["confirm", "restore"])
        await expect(vigil.call(name, { urn })).rejects.toThrow(/has passed.*vigil memory amend/);
      await expect(vigil.record()).rejects.toThrow(/give a new expiresAt/);
      await vigil.memories.checks.expire([urn]);
      expect(await vigil.call("restoreReturned", {})).toEqual({ restored: [] });
      expect((await vigil.record({ expiresAt: "1h" })).status).toBe("VALID");
      vi.setSystemTime(Date.now() + HOUR);
      await vigil.memories.checks.expire([urn]);
      expect(await vigil.call("amend", { urn, expiresAt: null })).toMatchObject({ status: "VALID", expiresAt: null });
      expect(vigil.shown(urn)).toMatchObject({ status: "VALID", text: "About 4,200 drivers are active." });
    });
  });

  describe("a check", () => {
    test("expires its memory while it fails, and no value leaves the warehouse", async () => {
      const vigil = await fleet(postgres);
      const urn = await failing(vigil);
      const explained = await vigil.explain(urn);
      expect(explained.reason).toMatch(/^Its check query on .*drivers no longer gives the expected answer/);
      expect(explained.check).toMatchObject({ definition: null, lastRun: { outcome: "fail" } });
      expect(JSON.stringify([explained, vigil.shown(urn)])).not.toMatch(/\b4,?200\b|COUNT/);
      expect((await vigil.explain(urn, true)).check.definition).toMatchObject(ACTIVE);
      expect(await vigil.served("drivers")).toEqual([]);
      expect(vigil.queries.map(({ rows }) => rows)).toEqual([[[1]], [[0]], [[0]]]);
      expect(await vigil.stored()).not.toMatch(/(?<![\w.-])(4187|3137)\b/);

      vigil.database.activate(4300);
      await vigil.after(5 * MINUTE);
      expect(vigil.shown(urn).status).toBe("EXPIRED");
      await vigil.after(5 * MINUTE);
      expect(vigil.shown(urn)).toMatchObject({ status: "VALID", text: "About 4,200 drivers are active." });
      expect((await vigil.notices()).map(({ event }) => event).sort()).toEqual(["memory.expired", "memory.recovered"]);
    });

    test("that meets a reload once changes nothing, and passing runs write nothing to DataHub", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ check: ACTIVE });
      await vigil.drain();
      const writes = vigil.gms.requests["POST /aspects"];
      vigil.database.run("CREATE TABLE next AS SELECT * FROM drivers; DELETE FROM drivers");
      await vigil.after(6 * HOUR);
      expect(await vigil.explain(urn)).toMatchObject({ status: "VALID", check: { lastRun: { outcome: "fail" } } });
      vigil.database.run("INSERT INTO drivers SELECT * FROM next");
      await vigil.after(5 * MINUTE);
      await vigil.after(6 * HOUR);
      expect(vigil.queries).toHaveLength(4);
      expect(vigil.gms.requests["POST /aspects"]).toBe(writes);
      expect(await vigil.notices()).toEqual([]);
    });

    test("that errs or times out never expires anything, and explain says why", async () => {
      const vigil = await fleet(postgres, { warehouse: { timeout: "1s" } });
      const { urn } = await vigil.record({ check: ACTIVE });
      const endless = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT id, 1 AS active FROM n";
      for (const [sql, why] of [
        ["ALTER TABLE drivers RENAME active TO working", /refused the query/],
        ["DROP TABLE drivers", /no table main\.drivers/],
        [`CREATE VIEW drivers AS ${endless}`, /stopped after 1 s/],
      ]) {
        vigil.database.run(sql);
        for (const _ of range(2)) await vigil.after(6 * HOUR);
        const lastRun = { outcome: "unknown", why: expect.stringMatching(why) };
        expect(await vigil.explain(urn)).toMatchObject({ status: "VALID", check: { lastRun } });
      }
    });

    test("runs one statement for all the memories that share its query, each with its own answer", async () => {
      const vigil = await fleet(postgres);
      const urns = [];
      for (const [n, tolerance] of [20, 200, 2000].entries()) {
        const sql = `${ACTIVE.sql.replace(" FROM", "\n".repeat(n + 1).concat("FROM"))}; -- ${n}`;
        urns.push((await vigil.record({ title: `Drivers ${n}`, check: { sql, expect: 4200, tolerance } })).urn);
      }
      vigil.database.activate(4100);
      vigil.queries.length = 0;
      await vigil.after(6 * HOUR);
      await vigil.after(5 * MINUTE);
      expect(vigil.queries).toHaveLength(2);
      expect(urns.map((urn) => vigil.shown(urn).status)).toEqual(["EXPIRED", "VALID", "VALID"]);
    });

    test("runs once after a burst of changes to its table or that table's sibling, and not for others", async () => {
      const vigil = await fleet(postgres);
      await vigil.record({ dependsOn: [column(ORDERS_MODEL, "order_id")], check: UNIQUE });
      await changed(vigil, DRIVERS, "datasetProperties", { description: "Other" });
      await vigil.after(HOUR);
      expect(vigil.queries).toHaveLength(1);
      for (const n of range(4)) {
        await changed(vigil, n ? ORDERS_MODEL : ORDERS, "datasetProperties", { customProperties: { load: `${n}` } });
        await vigil.after(MINUTE);
        expect(vigil.queries).toHaveLength(2);
      }
      await vigil.after(HOUR);
      await vigil.after(HOUR);
      expect(vigil.queries).toHaveLength(3);
    });

    test("is shown with a doubt's warning only if it passed after that doubt arose", async () => {
      const vigil = await fleet(postgres);
      await vigil.record({ check: ACTIVE });
      const warning = async () => (await vigil.recall("drivers")).memories[0].warning;
      vigil.gms.ingest([entry(DRIVERS, "deprecation", DEPRECATED)]);
      expect(await warning()).toMatch(/deprecated[^.]*\.$/);
      await vigil.drain();
      expect(await warning()).not.toContain("check query");
      await vigil.after(5 * MINUTE);
      expect(await warning()).toMatch(/deprecated.*\. Its check query has passed since, on \d{4}/);

      await changed(vigil, DRIVERS, "schemaMetadata", schema({ id: "BIGINT", active: "INT" }));
      expect(await warning()).not.toContain("check query");
      await vigil.after(5 * MINUTE);
      expect(await warning()).toContain("check query has passed");
      vigil.database.activate(1);
      await vigil.after(6 * HOUR);
      expect(await warning()).not.toContain("check query");
    });

    test("runs again for a doubt that arrives while it is running", async () => {
      const vigil = await fleet(postgres);
      await vigil.record({ check: ACTIVE });
      const read = vigil.warehouses.read.getMockImplementation();
      vigil.warehouses.read.mockImplementationOnce(async (...given) => {
        await changed(vigil, DRIVERS, "deprecation", DEPRECATED);
        return read(...given);
      });
      await vigil.after(6 * HOUR);
      expect((await vigil.recall("drivers")).memories[0].warning).not.toContain("check query");
      await vigil.after(5 * MINUTE);
      expect((await vigil.recall("drivers")).memories[0].warning).toContain("check query has passed");
    });

    test("that is replaced while it runs leaves no result", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ check: ACTIVE });
      vigil.database.activate(3000);
      await vigil.after(6 * HOUR);
      const read = vigil.warehouses.read.getMockImplementation();
      vigil.warehouses.read.mockImplementationOnce(async (...given) => {
        await vigil.call("amend", { urn, check: { ...ACTIVE, expect: 3000 } });
        return read(...given);
      });
      await vigil.after(5 * MINUTE);
      expect(await vigil.explain(urn)).toMatchObject({ status: "VALID", check: { lastRun: { outcome: "pass" } } });
    });

    test("stops while its memory is withdrawn for good, and starts again when it is restored", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ check: ACTIVE });
      await changed(vigil, DRIVERS, "schemaMetadata", schema({ active: "INT" }));
      await vigil.after(DAY);
      expect(await vigil.explain(urn)).toMatchObject({ status: "EXPIRED", check: { nextRunAt: null } });
      expect(vigil.queries).toHaveLength(1);
      await vigil.call("restore", { urn });
      await vigil.after(5 * MINUTE);
      expect(vigil.queries).toHaveLength(2);
    });

    test("runs when the clock has been set back", async () => {
      const vigil = await fleet(postgres);
      await vigil.record({ check: ACTIVE });
      await vigil.after(-DAY);
      await vigil.after(MINUTE);
      expect(vigil.queries).toHaveLength(2);
    });

    test("on a hung warehouse holds up neither another's checks nor a verdict", async () => {
      const sockets = [];
      const silent = createServer((socket) => sockets.push(socket));
      await new Promise((done) => silent.listen(0, "127.0.0.1", done));
      onTestFinished(() => void silent.close());
      const url = `postgres://vigil@127.0.0.1:${silent.address().port}/shop`;
      const vigil = await fleet(postgres, { more: [{ platform: "postgres", url, allow_checks: true }] });
      const remote = table("shop.public.orders");
      vigil.gms.ingest([entry(remote, "schemaMetadata", schema({ order_id: "INT" }))]);
      const recording = vigil.record({ dependsOn: [remote], check: UNIQUE });
      await eventually(() => sockets.length > 0);
      sockets.pop().resetAndDestroy();
      const [hung, sound] = [await recording, await vigil.record({ check: ACTIVE })];

      vi.setSystemTime(Date.now() + 6 * HOUR);
      await vigil.memories.checks.schedule();
      const keys = await vigil.ledger.query("delete from due_work where handler = 'run-checks' returning key");
      const jobs = keys.map(({ key }) => vigil.memories.checks.run(key));
      await Promise.race(jobs);
      await eventually(() => sockets.length > 0);
      expect((await vigil.explain(sound.urn)).check.lastRun.at).toBe(new Date().toISOString());
      await vigil.change(remote, "deprecation", DEPRECATED);
      expect(vigil.shown(hung.urn).status).toBe("SUSPECT");
      sockets.pop().resetAndDestroy();
      await Promise.all(jobs);
    });
  });

  describe("people", () => {
    test("cannot vouch against a failing check, but restore runs it again", async () => {
      const vigil = await fleet(postgres);
      const urn = await failing(vigil);
      for (const name of ["confirm", "restore"])
        await expect(vigil.call(name, { urn })).rejects.toThrow(/still fails.*vigil memory amend/);
      expect(await vigil.call("restoreReturned", {})).toEqual({ restored: [] });
      vigil.database.run("ALTER TABLE drivers RENAME TO away");
      await expect(vigil.call("restore", { urn })).rejects.toThrow(/cannot be run now/);
      vigil.database.run("ALTER TABLE away RENAME TO drivers");
      vigil.database.activate(4200);
      expect((await vigil.call("restore", { urn })).status).toBe("VALID");
      expect((await vigil.explain(urn)).check).toMatchObject({ failingSince: null, lastRun: { outcome: "pass" } });
    });

    test("cannot confirm a doubted memory whose check has just failed once", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({ check: ACTIVE });
      vigil.database.activate(1);
      await changed(vigil, DRIVERS, "deprecation", DEPRECATED);
      await vigil.after(5 * MINUTE);
      await expect(vigil.call("confirm", { urn })).rejects.toThrow(/still fails/);
    });

    test("can remove a check, which lifts no other cause", async () => {
      const vigil = await fleet(postgres);
      const urn = await failing(vigil);
      await changed(vigil, DRIVERS, "deprecation", DEPRECATED);
      const by = "urn:li:corpuser:steward";
      expect(await vigil.call("amend", { urn, check: null, by })).toMatchObject({ status: "SUSPECT", check: null });
      expect((await vigil.explain(urn)).history[0]).toMatchObject({ action: "amended", by });
      expect(await vigil.ledger.query("select from memory_checks")).toEqual([]);
    });

    test("who edit the text drop its check, and keep a date that is to come", async () => {
      const vigil = await fleet(postgres);
      const { urn, expiresAt } = await vigil.record({ check: ACTIVE, expiresAt: "30d" });
      const info = vigil.gms.entity(urn).documentInfo;
      await vigil.change(urn, "documentInfo", { ...info, contents: { text: "About 3,000 drivers are active." } });
      expect(await vigil.explain(urn)).toMatchObject({ status: "VALID", expiresAt, check: null });
    });
  });

  describe("what is stored", () => {
    test("survives a rebuild of the ledger, with the verdict", async () => {
      const first = await fleet(postgres);
      const urn = await failing(first);
      const { expiresAt } = await first.call("amend", { urn, expiresAt: "10d" });
      const vigil = await fleet(postgres, { gms: first.gms, database: first.database });
      await vigil.sweep();
      expect(await vigil.explain(urn, true)).toMatchObject({
        status: "EXPIRED",
        expiresAt,
        check: { definition: ACTIVE },
      });
      expect(await vigil.ledger.query("select key from due_work where handler = 'expire-memories'")).toEqual([
        { key: urn },
      ]);
      vigil.database.activate(4200);
      for (const _ of range(2)) await vigil.after(5 * MINUTE);
      expect(vigil.shown(urn).status).toBe("VALID");
    });

    test.each([
      ["whose SQL was altered in DataHub", "SELECT load_extension('x') FROM drivers", {}, /calls load_extension/],
      ["on a connection that no longer allows it", ACTIVE.sql, { allow_checks: false }, /does not allow checks/],
    ])("a check %s is not run", async (_, sql, warehouse, why) => {
      const first = await fleet(postgres);
      const { urn } = await first.record({ check: ACTIVE });
      const [{ body }] = await first.ledger.query("select body from memories");
      const { aspects } = resourceIntent("memory", digest(urn), { ...body, check: { ...body.check, sql } });
      first.gms.ingest([
        entry(resourceUrn("memory", digest(urn)), "platformResourceInfo", aspects.platformResourceInfo),
      ]);
      const vigil = await fleet(postgres, { gms: first.gms, database: first.database, warehouse });
      await vigil.sweep();
      await vigil.after(5 * MINUTE);
      expect((await vigil.explain(urn)).check.lastRun).toMatchObject({
        outcome: "unknown",
        why: expect.stringMatching(why),
      });
      expect(vigil.queries).toEqual([]);
    });

    test("is erased by forget", async () => {
      const vigil = await fleet(postgres);
      const { urn } = await vigil.record({
        expiresAt: "1h",
        check: { ...ACTIVE, sql: `${ACTIVE.sql} AND id <> 'zebra'` },
      });
      expect(await vigil.stored()).toContain("zebra");
      await vigil.call("forget", { urn });
      await vigil.memories.checks.expire([urn]);
      await vigil.after(DAY);
      expect(await vigil.stored()).not.toContain("zebra");
      expect(vigil.queries).toHaveLength(1);
    });

    test("never reaches DataHub in shadow mode", async () => {
      const vigil = await fleet(postgres, { dryRun: true });
      const before = vigil.gms.urns();
      const { urn } = await vigil.record({ check: ACTIVE });
      vigil.database.activate(1);
      await vigil.after(6 * HOUR);
      await vigil.after(5 * MINUTE);
      expect((await vigil.explain(urn)).status).toBe("EXPIRED");
      expect(vigil.gms.urns()).toEqual(before);
    });
  });
});
