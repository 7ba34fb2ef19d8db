import { omit } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { column, definition, entry, owners, schema, table, tags, terms, user } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { SHOP, useStack } from "../support/stack.ts";
import { eventually, vigil } from "../support/vigil.ts";

const WITHOUT_QUANTITY = schema(omit(SHOP, ["quantity"]));

describe.skipIf(!hasPostgres()).each(["1.5.0", "1.5", "1.6"])("write-back on DataHub %s", (mode) => {
  const stack = useStack({ sandbox: { mode, token: "secret-token" } });

  test("expiry withdraws the text, audits the change, and keeps what other people added", async () => {
    const orders = stack.table();
    const urn = await stack.record("Quantity is in dozens, 一打.", column(orders, "quantity"));
    expect(stack.shown(urn)).toMatchObject({
      status: "VALID",
      state: "PUBLISHED",
      text: "Quantity is in dozens, 一打.",
    });
    const theirs = { propertyUrn: "urn:li:structuredProperty:tier", values: [{ string: "gold" }] };
    const entityTypes = ["urn:li:entityType:datahub.document"];
    stack.write(theirs.propertyUrn, "propertyDefinition", {
      qualifiedName: "tier",
      valueType: "urn:li:dataType:datahub.string",
      entityTypes,
    });
    stack.write(urn, "structuredProperties", {
      properties: [...stack.gms.entity(urn).structuredProperties.properties, theirs],
    });
    const attributed = ["a", "b"].map((id) => ({
      tag: "urn:li:tag:pii",
      attribution: { time: 1, actor: user(id), source: `urn:li:dataHubAction:${id}` },
    }));
    stack.write(urn, "globalTags", { tags: attributed });

    stack.write(orders, "schemaMetadata", WITHOUT_QUANTITY, user("migrator"));
    const expired = await stack.becomes(urn, "EXPIRED");
    await stack.quiet();
    expect(expired).toMatchObject({ state: "UNPUBLISHED", score: 0, tags: ["pii", "pii", "vigil.expired"] });
    expect(expired.reason).toMatch(
      /^Column quantity \(INT\) was dropped from shop\.t\d+ \(by migrator, .* UTC; Timeline: MAJOR\)\.$/,
    );
    expect(stack.gms.entity(urn).globalTags.tags.slice(0, 2)).toEqual(attributed);
    expect(stack.gms.entity(urn).structuredProperties.properties).toContainEqual(theirs);
    const audits = stack.audits(urn);
    expect(audits).toMatchObject([
      { documentSettings: { showInGlobalContext: false }, documentInfo: { relatedAssets: [] } },
    ]);
    const [, path] = /Assets: \[shop\.t\d+\]\(\/dataset\/([^)]+)\)/.exec(audits[0].documentInfo.contents.text);
    expect(decodeURIComponent(path)).toBe(orders);
    expect(JSON.stringify([stack.gms.entity(urn), audits])).not.toMatch(/dozens|A lesson/);
  });
});

describe.skipIf(!hasPostgres())("memories", () => {
  const stack = useStack({ sandbox: { indexLagMs: 1500 } });
  const writes = () => stack.gms.requests["POST /aspects"];

  test("bad dependencies are refused with nothing written", async () => {
    const orders = stack.table();
    const gone = stack.table();
    stack.write(gone, "status", { removed: true });
    const before = stack.gms.urns().length;
    await expect(stack.record("x")).rejects.toThrow("name at least one entity");
    await expect(stack.record("x", "urn:li:orders")).rejects.toThrow("expected a DataHub URN");
    await expect(stack.record("x", orders, table("nowhere"))).rejects.toThrow("DataHub has no entity");
    await expect(stack.record("x", "urn:li:nonsense:x")).rejects.toThrow(/DataHub (does not accept|has no)/);
    await expect(stack.record("x", gone)).rejects.toThrow("soft-deleted");
    await expect(stack.record("x", column(orders, "quantty"))).rejects.toThrow("did you mean quantity?");
    await expect(stack.record("é".repeat(16_001), orders)).rejects.toThrow("at most 32000 bytes");
    await expect(stack.record("a\0b", orders)).rejects.toThrow("without NUL");
    expect(stack.gms.urns()).toHaveLength(before);
  });

  test("recording the same thing many times at once gives one memory", async () => {
    const [one, other] = [stack.table(), stack.table()];
    const texts = ["Same  thing.", "Same thing.\n", "Same thing."];
    const urns = await Promise.all(
      [...texts, ...texts].map((text, n) => stack.record(text, ...(n % 2 ? [one, other] : [other, one]))),
    );
    expect(new Set(urns).size).toBe(1);
    expect((await stack.call("list", { asset: one })).total).toBe(1);
  });

  test("a suspect memory is recalled with before and after, until someone confirms it", async () => {
    const [orders, term] = [stack.table(), "urn:li:glossaryTerm:gross"];
    stack.write(term, "glossaryTermInfo", definition("With discounts."));
    stack.write(column(orders, "quantity"), "glossaryTerms", terms(term));
    const urn = await stack.record("Gross quantity counts giraffes.", column(orders, "quantity"));
    stack.write(term, "glossaryTermInfo", definition("Without discounts."));
    expect(await stack.becomes(urn, "SUSPECT")).toMatchObject({
      state: "PUBLISHED",
      score: 0.6,
      tags: ["vigil.suspect"],
    });
    const { memories } = await stack.call("recall", { q: "How many giraffes do we have?" });
    expect(memories).toMatchObject([
      { urn, warning: expect.stringContaining('from "With discounts." to "Without discounts."') },
    ]);

    await stack.call("confirm", { urn, by: user("steward") });
    expect(stack.shown(urn)).toMatchObject({ status: "VALID", tags: [] });
    stack.write(term, "glossaryTermInfo", definition("With discounts."));
    await stack.becomes(urn, "SUSPECT");
    const { history } = await stack.call("explain", { urn });
    expect(history.map(({ action, status }) => `${action} ${status}`)).toEqual([
      "validated SUSPECT",
      "confirmed VALID",
      "validated SUSPECT",
      "recorded VALID",
    ]);
  });

  test("a hard delete expires a memory until the table is ingested again", async () => {
    const orders = stack.table();
    const urn = await stack.record("Comes back.", orders);
    stack.gms.delete(orders);
    await stack.becomes(urn, "EXPIRED");
    await expect(stack.call("restore", { urn })).rejects.toThrow("cannot be restored");
    expect(stack.gms.entity(orders)).toBeUndefined();
    stack.write(orders, "datasetProperties", { name: "orders" });
    await stack.quiet();
    stack.write(orders, "schemaMetadata", schema(SHOP));
    expect(await stack.becomes(urn, "VALID")).toMatchObject({
      state: "PUBLISHED",
      title: "A lesson",
      text: "Comes back.",
      tags: [],
    });
  });

  test("one command restores those whose dropped columns have all come back", async () => {
    const [back, still] = [stack.table(), stack.table()];
    const [returned, half] = [await stack.record("Returned.", back), await stack.record("Half.", back, still)];
    for (const urn of [back, still]) stack.write(urn, "schemaMetadata", WITHOUT_QUANTITY);
    await stack.becomes(half, "EXPIRED");
    stack.write(back, "schemaMetadata", schema(SHOP));
    await stack.quiet();
    expect(stack.shown(returned).status).toBe("EXPIRED");
    await expect(stack.call("confirm", { urn: returned })).rejects.toThrow("can only be restored");
    const { stdout } = await vigil(["memory", "restore", "--returned", "--json", "--config", stack.daemon.config]);
    expect(JSON.parse(stdout).restored.map(({ urn }) => urn)).toEqual([returned]);
    await stack.quiet();
    expect([stack.shown(returned).text, stack.shown(half).status]).toEqual(["Returned.", "EXPIRED"]);
    expect(await stack.call("restore", { urn: half })).toMatchObject({ status: "VALID" });
  });

  test("a new memory supersedes an expired one, which then stays expired", async () => {
    const orders = stack.table();
    const old = await stack.record("Old.", orders);
    const successor = { title: "New", text: "New.", dependsOn: [stack.table()], supersedes: old };
    stack.write(orders, "status", { removed: true });
    await stack.becomes(old, "EXPIRED");
    const { urn } = await stack.call("record", successor);
    stack.write(orders, "status", { removed: false });
    await stack.quiet();
    expect(await stack.call("explain", { urn: old })).toMatchObject({
      status: "EXPIRED",
      supersededBy: urn,
      text: null,
    });
    expect(stack.gms.entity(urn).documentInfo.relatedDocuments).toEqual([{ document: old }]);
  });

  test("jobs are followed though the graph index lags, before a recording and after", async () => {
    const [raw, later, mart] = [stack.table(), stack.table(), stack.table()];
    const job = (name, input) =>
      entry(`urn:li:dataJob:(urn:li:dataFlow:(airflow,f,prod),${name})`, "dataJobInputOutput", {
        inputDatasets: [input],
        outputDatasets: [mart],
      });
    stack.gms.ingest([job("early", raw)]);
    await stack.quiet();
    const urn = await stack.record("Built by jobs.", mart);
    stack.gms.ingest([job("late", later)]);
    const watching = async () => (await stack.call("explain", { urn })).watching.map((watched) => watched.urn);
    await expect.poll(watching, { timeout: 20_000 }).toEqual(expect.arrayContaining([raw, later]));
    stack.write(later, "schemaMetadata", WITHOUT_QUANTITY);
    expect((await stack.becomes(urn, "SUSPECT")).reason).toContain("dropped from upstream");
  });

  test("escalation moves on when an owner is suspended", async () => {
    const orders = stack.table();
    stack.write(orders, "ownership", owners(user("leaver")));
    const { urn } = await stack.call("record", {
      title: "t",
      text: "Owned.",
      dependsOn: [orders],
      recordedBy: user("agent"),
    });
    expect(stack.shown(urn).escalateTo).toEqual([user("leaver")]);
    stack.write(user("leaver"), "corpUserStatus", {
      status: "SUSPENDED",
      lastModified: { time: 1, actor: user("admin") },
    });
    await eventually(() => stack.shown(urn).escalateTo[0] === user("agent"));
    expect(stack.audits(urn)).toEqual([]);
  });

  test("without Timeline a drop still expires; an undone one is found once Timeline is back", async () => {
    const [dropped, undone] = [stack.table(), stack.table()];
    const urns = [await stack.record("Dropped.", dropped), await stack.record("Undone.", undone)];
    await stack.quiet();
    stack.gms.denied.add("GET_TIMELINE_PRIVILEGE");
    for (const urn of [dropped, undone]) stack.write(urn, "schemaMetadata", WITHOUT_QUANTITY);
    stack.write(undone, "schemaMetadata", schema(SHOP));
    await stack.becomes(urns[0], "EXPIRED");
    stack.gms.denied.clear();
    await stack.becomes(urns[1], "EXPIRED");
  });

  test("a table that many memories depend on is read from Timeline once, and the writes are batched", async () => {
    const orders = stack.table();
    const urns = await Promise.all(Array.from({ length: 60 }, (_, n) => stack.record(`Popular ${n}.`, orders)));
    await stack.settled();
    const timelines = () => Object.entries(stack.gms.requests).find(([route]) => route.includes("timeline"))?.[1] ?? 0;
    const before = [timelines(), writes()];
    stack.write(orders, "schemaMetadata", WITHOUT_QUANTITY);
    await eventually(() => urns.every((urn) => stack.shown(urn).status === "EXPIRED"));
    await stack.quiet();
    expect(timelines() - before[0]).toBe(1);
    expect(writes() - before[1]).toBeLessThan(8);
  });

  test("the sweep catches what happened with no event, and otherwise writes nothing", async () => {
    const orders = stack.table();
    const [changed, defaced] = [await stack.record("Missed.", orders), await stack.record("Defaced.", stack.table())];
    await stack.quiet();
    expect(await stack.daemon.stop()).toBe(0);
    const before = writes();
    await stack.start();
    await stack.quiet();
    // The one write is the start renewing the owner record.
    expect(writes()).toBe(before + 1);

    await stack.daemon.stop();
    stack.write(orders, "schemaMetadata", WITHOUT_QUANTITY);
    stack.write(orders, "schemaMetadata", schema(SHOP));
    stack.write(defaced, "globalTags", tags("urn:li:tag:vigil.expired", "urn:li:tag:theirs"));
    const { Client } = await import("pg");
    const client = await new Client(stack.ledger).connect();
    await client.query("delete from vigil.positions").finally(() => client.end());
    await stack.start();
    await stack.becomes(changed, "EXPIRED");
    await eventually(() => stack.shown(defaced).tags.join() === "theirs");
  });

  test("an empty ledger is rebuilt from DataHub, expired memories and their text included", async () => {
    const orders = stack.table();
    const [pending, forgotten] = [
      await stack.record("Changes meanwhile.", orders),
      await stack.record("Forgotten.", orders),
    ];
    await stack.call("forget", { urn: forgotten });
    await stack.quiet();
    const ledger = async () =>
      (await stack.call("list", { limit: 1000, reveal: true })).memories.filter(({ urn }) => urn !== pending);
    const [before, documents] = [await ledger(), stack.gms.urns("document").length];
    await stack.daemon.stop();
    stack.write(orders, "schemaMetadata", WITHOUT_QUANTITY);
    await stack.gms.settle();
    await stack.start({ emptyLedger: true });
    await stack.becomes(pending, "EXPIRED");
    await stack.quiet();
    expect(await ledger()).toEqual(before);
    expect(before).toContainEqual(expect.objectContaining({ status: "EXPIRED", text: "Dropped." }));
    expect(stack.gms.urns("document")).toHaveLength(documents + 1);
    expect((await stack.call("deadLetters")).total).toBe(0);
  }, 180_000);
});
