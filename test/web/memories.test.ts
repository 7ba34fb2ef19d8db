import { join } from "node:path";
import { range } from "es-toolkit";
import Database from "libsql";
import { describe, expect, test } from "vitest";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { column, entry, owners, schema, user, view } from "../support/catalog.ts";
import { SHOP } from "../support/stack.ts";
import { scratchFolder } from "../support/vigil.ts";
import { expectAccessible, expectInert, focused, hasChromium, holdRequests, MARKUP, shows, tabTo } from "./browser.ts";
import { at, counts, rows, titles, useMemories } from "./memory-rig.ts";

describe.skipIf(!hasChromium)("a memory on the page", () => {
  const file = join(scratchFolder(), "fleet.db");
  const database = new Database(file);
  database.exec("CREATE TABLE drivers (id INT); INSERT INTO drivers VALUES (1), (2)");
  database.close();
  const warehouses = [{ platform: "sqlite", url: `sqlite://${file}`, allow_checks: true }];
  const { stack, open, record } = useMemories({ settings: { warehouses } });
  const { quantity: _, ...WITHOUT_QUANTITY } = SHOP;

  test("each kind of finding says what changed, and what lifts it", async () => {
    const urn = stack.table();
    const memory = await record("Totals", "Totals are in cents.", urn);
    const shared = { status: "SUSPECT", lasting: false, relation: "self", dependency: urn, urn, actor: null, time: 0 };
    const findings = [
      { kind: "date-passed", lasting: true },
      { kind: "check-failed" },
      { kind: "type-changed", column: "total", before: "INT", after: "MONEY" },
      { kind: "description-changed", column: "total", before: "In cents", after: "In euros" },
    ].map((finding) => ({ ...shared, ...finding }));
    const json = { ...(await stack.call("explain", { urn: memory })), findings };
    const prepare = (each) => each.route("**/api/memories/explain*", (route) => route.fulfill({ json }));
    const page = await open(at(memory), { prepare });
    await shows(
      () => page.locator(".findings > li").allTextContents(),
      [
        /^Expiry date passed.*LiftsOnly if someone changes or removes the date, with vigil memory amend$/,
        /^Check failed.*LiftsBy itself, when the check passes again$/,
        /^Column type changed.*Beforetotal INTAftertotal MONEY.*if the change is undone$/,
        /^Column description changed.*BeforeIn centsAfterIn euros.*if the change is undone$/,
      ].map((text) => expect.stringMatching(text)),
    );
  });

  test("a suspect memory is found, compared and confirmed by keyboard alone", async () => {
    const table = stack.table();
    stack.write(table, "ownership", owners(user("owner")));
    stack.write(table, "viewProperties", view("select id, quantity from orders where status = 'paid'"));
    const urn = await record("Only paid orders count", "The view leaves out anything unpaid.", table);
    stack.write(
      table,
      "viewProperties",
      view("select id, quantity from orders where status = 'placed'"),
      user("editor"),
    );
    await record("Ids are unique", "It stays valid.", stack.table());
    await stack.becomes(urn, "SUSPECT");

    const page = await open();
    await shows(() => rows(page).count(), 2);
    await tabTo(page.getByRole("button", { name: "Skip to content" }));
    await page.keyboard.press("Enter");
    await tabTo(page.getByRole("link", { name: "Suspect" }));
    await page.keyboard.press("Enter");
    await shows(() => titles(page), ["Only paid orders count"]);
    await tabTo(page.getByRole("link", { name: "Only paid orders count" }));
    await page.keyboard.press("Enter");
    await shows(() => focused(page), "Only paid orders count");
    await shows(() => page.locator("del, ins").allTextContents(), ["paid", "placed"]);
    const owner = page.getByRole("region", { name: "Provenance" }).getByRole("link", { name: "owner" });
    expect(await owner.getAttribute("href")).toBe("http://localhost:9002/user/urn:li:corpuser:owner");
    await expectAccessible(page, "suspect");

    await tabTo(page.getByRole("button", { name: "Confirm" }));
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.press("Escape");
    await shows(() => page.locator("dialog").count(), 0);
    await shows(() => focused(page), "Confirm");
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor();
    await page.keyboard.type("reviewer");
    await page.keyboard.press("Enter");
    await page.getByText("The memory is now valid.").waitFor();
    await page.getByRole("region", { name: "History" }).getByText("Confirmed").waitFor();
    expect((await stack.call("explain", { urn })).history[0]).toMatchObject({
      action: "confirmed",
      by: user("reviewer"),
    });
    await shows(() => focused(page), "Only paid orders count");
  });

  test("a change that lands behind the dialog is not confirmed, and a superseded memory cannot be restored", async () => {
    const table = stack.table();
    const urn = await record("Ibis title", "Ibis text", table);
    stack.write(table, "deprecation", { deprecated: true, note: "", actor: user("owner") });
    const page = await open(at(urn));
    await page.getByRole("button", { name: "Confirm" }).click();
    await page.getByRole("dialog").waitFor();
    stack.write(table, "schemaMetadata", schema({ ...SHOP, status: "VARCHAR(200)" }));
    await page.getByText("VARCHAR(200)").first().waitFor({ state: "attached" });
    await page.getByRole("dialog").getByRole("button", { name: "Confirm" }).click();
    expect(await page.getByRole("alert").textContent()).toContain("has changed since it was shown");
    expect((await stack.call("explain", { urn })).status).toBe("SUSPECT");

    await stack.call("record", { title: "Stork", text: "Stork text", dependsOn: [table], supersedes: urn });
    await page.getByRole("heading", { name: "Withdrawn memory" }).waitFor();
    expect(await page.getByRole("button", { name: "Restore" }).count()).toBe(0);
    // The dialog went with its button, and its refusal is still there to be read.
    await page.getByRole("alert").getByText("Confirm failed.").waitFor();
  });

  test("a claim goes when it expires, comes only when asked for, and is restored only when it can be", async () => {
    const table = stack.table();
    const urn = await record("Heron title", "Pelican text", column(table, "quantity"));
    const asked = [];
    const page = await open(at(urn), { prepare: (each) => each.on("request", (request) => asked.push(request.url())) });
    await page.getByText("Pelican text").waitFor();
    stack.write(table, "schemaMetadata", schema(WITHOUT_QUANTITY));
    await page.getByRole("heading", { name: "Withdrawn memory" }).waitFor();
    await shows(() => page.title(), "Withdrawn memory · Vigil");
    expect(await page.content()).not.toMatch(/Heron|Pelican/);
    expect(asked.join()).not.toContain("reveal");

    await page.getByRole("button", { name: "Show withdrawn text" }).click();
    await page.getByText("Pelican text").waitFor();
    await expectAccessible(page, "expired");
    await page.getByRole("button", { name: "Hide withdrawn text" }).click();
    await shows(async () => /Heron|Pelican/.test(await page.content()), false);

    await page.getByRole("button", { name: "Restore" }).click();
    const restore = page.getByRole("dialog").getByRole("button", { name: "Restore" });
    await restore.click();
    expect(await page.getByRole("alert").textContent()).toMatch(/cannot be restored.*quantity/);
    await expectAccessible(page, "refused");
    stack.write(table, "schemaMetadata", schema(SHOP));
    await page.getByText("The column is back").waitFor({ state: "attached" });
    await restore.click();
    await page.getByRole("heading", { name: "Heron title" }).waitFor();
    await stack.becomes(urn, "VALID");
  });

  test("markup in a title, a text, a column's name or the address stays text", async () => {
    const table = stack.table({ id: "INT", [MARKUP]: "INT" });
    const urn = await record(`Title ${MARKUP}`, `[a](javascript:window.injected=1) ${MARKUP}`, column(table, MARKUP));
    stack.gms.ingest([entry(table, "schemaMetadata", schema({ id: "INT", [MARKUP]: "BIGINT" }))]);
    await stack.becomes(urn, "SUSPECT");
    const page = await open();
    await page.getByRole("link", { name: `Title ${MARKUP}` }).waitFor();
    await expectInert(page);
    await page.getByRole("link", { name: `Title ${MARKUP}` }).click();
    await shows(() => page.locator(".diff dd").allTextContents(), [`${MARKUP} INT`, `${MARKUP} BIGINT`]);
    await expectInert(page);
    const hrefs = await page.locator("a").evaluateAll((links) => links.map((link) => link.getAttribute("href")));
    expect(hrefs.filter((href) => !/^(#\/|http:\/\/localhost:9002\/)/.test(href))).toEqual([]);

    await page.goto(`${stack.daemon.url}/${at(`urn:li:document:${MARKUP}`)}`);
    expect(await page.getByRole("alert").textContent()).toContain(`${MARKUP} is not one of Vigil's memories`);
    await expectInert(page);
  });

  test("a Confirm that fails after its dialog was closed says so on any view, until that is dismissed", async () => {
    const table = stack.table();
    const urn = await record("Ibis title", "Ibis text", table);
    stack.write(table, "deprecation", { deprecated: true, note: "", actor: user("owner") });
    const page = await open(at(urn));
    const release = await holdRequests(page, "**/api/memories/confirm");
    await page.getByRole("button", { name: "Confirm" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Confirm" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Close" }).click();
    await page.locator("dialog").waitFor({ state: "detached" });
    await page.getByRole("link", { name: "Health" }).click();
    await page.getByRole("heading", { name: "Health" }).waitFor();
    stack.write(table, "schemaMetadata", schema({ ...SHOP, status: "VARCHAR(200)" }));
    release();
    expect(await page.getByRole("alert").textContent()).toMatch(
      /^Confirm failed. The memory has changed since it was shown/,
    );
    await expectAccessible(page, "failed");
    await page.getByRole("link", { name: "Look again" }).click();
    await page.getByRole("heading", { name: "Ibis title" }).waitFor();
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("a memory whose document was deleted is not counted as valid", async () => {
    const table = stack.table();
    await record("Kept", "It stays.", table);
    const urn = await record("Removed", "It goes.", table);
    await stack.quiet();
    stack.write(urn, "status", { removed: true }, user("owner"));
    const page = await open();
    await shows(() => counts(page), ["All 2", "Valid 1", "Suspect 0", "Expired 0", "Unpublished 1"]);
    await expectAccessible(page, "deleted");
    expect((await stack.call("status")).memories).toEqual({ VALID: 1, SUSPECT: 0, EXPIRED: 0, UNPUBLISHED: 1 });
    await page.getByRole("link", { name: "Valid" }).click();
    await shows(() => titles(page), ["Kept"]);
    await page.getByRole("link", { name: "Unpublished" }).click();
    await shows(() => titles(page), ["Memory deleted in DataHub"]);
    await page.getByRole("link", { name: "Memory deleted in DataHub" }).click();
    await page.getByRole("heading", { name: "Memory deleted in DataHub" }).waitFor();
    expect(await page.locator(".lead").textContent()).toBe("Deleted");
  });

  test("Arabic runs right to left, paragraph by paragraph, and a long claim is folded", async () => {
    const arabic = "تُحسب الضريبة بالسنت، وليس بالدولار.";
    const filler = range(300).map((n) => `Rule ${n} applies to orders that have shipped.`);
    const text = `${arabic}\nTax is in cents.\n${filler.join(" ")} The end.`;
    await record("الضريبة (tax) بالسنت", text, stack.table());
    /** The side of its element that a character of the text is drawn on. */
    const sideOf = (locator, offset = 0) =>
      locator.evaluate((element, start) => {
        const node = document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode();
        const character = new Range();
        character.setStart(node, start);
        character.setEnd(node, start + 1);
        const { x, width } = element.getBoundingClientRect();
        return character.getBoundingClientRect().x > x + width / 2 ? "right" : "left";
      }, offset);
    const page = await open();
    expect(await sideOf(page.locator(".excerpt"))).toBe("right");
    await expectAccessible(page, "arabic-list");
    await rows(page).locator(".title").click();
    const claim = page.getByRole("region", { name: "Claim" }).locator(".claim");
    expect([await sideOf(claim), await sideOf(claim, arabic.length + 1)]).toEqual(["right", "left"]);
    expect(await sideOf(page.getByRole("heading", { level: 1 }))).toBe("right");
    expect((await claim.textContent()).length).toBeLessThan(1000);
    await expectAccessible(page, "folded");
    await page.getByRole("button", { name: "Show all" }).click();
    await shows(() => claim.textContent(), text);
    await page.getByRole("button", { name: "Show less" }).click();
    await shows(() => page.getByText("The end.").count(), 0);
  });

  test("a check and an expiry date are shown, and the check is withheld with the claim", async () => {
    const drivers = datasetUrn("sqlite", "main.drivers");
    stack.write(drivers, "status", { removed: false });
    stack.write(drivers, "schemaMetadata", schema({ id: "INT" }));
    const check = { sql: "SELECT COUNT(id) FROM drivers", expect: 2, tolerancePercent: 5 };
    const expiresAt = `${new Date().getUTCFullYear() + 2}-03-31`;
    const given = { title: "Two drivers", text: "There are two.", dependsOn: [drivers], check, expiresAt };
    const { urn } = await stack.call("record", given);
    const page = await open(at(urn));
    const card = page.getByRole("region", { name: "Check" });
    expect(await card.textContent()).toMatch(/Passing.*SELECT COUNT\(id\) FROM drivers.*Expects2, within 5%.*Next run/);
    const provenance = await page.getByRole("region", { name: "Provenance" }).textContent();
    expect(provenance).toContain(`Expires${expiresAt} 00:00:00 UTC`);
    await expectAccessible(page, "check");

    stack.write(drivers, "status", { removed: true });
    await card.getByText("shown with the withdrawn text").waitFor();
    expect(await page.content()).not.toContain("COUNT(id)");
    await page.getByRole("button", { name: "Show withdrawn text" }).click();
    await page.getByText(check.sql).waitFor();
    await expectAccessible(page, "check-withdrawn");
  });
});
