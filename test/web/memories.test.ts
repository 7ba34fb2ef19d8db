import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { nameOf } from "../../src/datahub/urn.ts";
import { column, entry, owners, schema, user, view } from "../support/catalog.ts";
import { SHOP, useStack } from "../support/stack.ts";
import { eventually } from "../support/vigil.ts";
import { expectAccessible, expectInert, focused, hasChromium, MARKUP, tabTo, useBrowser } from "./browser.ts";

describe.skipIf(!hasChromium)("memories on the page", () => {
  const stack = useStack();
  const open = useBrowser(() => stack.daemon);
  const record = async (title, text, ...dependsOn) => (await stack.call("record", { title, text, dependsOn })).urn;
  const at = (urn) => `#/memories/${encodeURIComponent(urn)}`;
  const rows = (page) => page.getByRole("list", { name: "Memories" }).locator("> li");
  const counts = (page) =>
    page.getByRole("navigation", { name: "Filter by status" }).getByRole("link").allTextContents();
  const shows = (read, expected) => expect.poll(read, { timeout: 20_000 }).toEqual(expected);
  const { quantity: _, ...WITHOUT_QUANTITY } = SHOP;

  test("every section says what to do while it is empty", async () => {
    const page = await open();
    await page.getByText("No memories yet").waitFor();
    await expectAccessible(page, "empty");
    for (const [section, text] of Object.entries({
      Diagnoses: "No diagnoses yet",
      Guards: "No guards yet",
      Health: "No dead letters",
    })) {
      await page.getByRole("link", { name: section }).click();
      await page.getByText(text).waitFor();
      await shows(() => page.title(), `${section} · Vigil`);
    }
  });

  test("search, filters and paging live in the address", async () => {
    const [many, few] = [stack.table(), stack.table()];
    for (const n of range(27)) await record(`Walrus ${n}`, `Orders of kind ${n} are counted once they ship.`, many);
    await record("Statuses are short", "A status fits a narrow column.", column(few, "status"));
    const expired = await record("Quantity is in boxes", "Multiply by twelve.", column(few, "quantity"));
    stack.write(few, "schemaMetadata", schema({ ...WITHOUT_QUANTITY, status: "VARCHAR(200)" }));
    await stack.becomes(expired, "EXPIRED");

    const page = await open();
    await shows(() => counts(page), ["All 29", "Valid 27", "Suspect 1", "Expired 1"]);
    await expectAccessible(page, "memories");
    await page.getByRole("searchbox", { name: "Search" }).fill("walrus");
    await page.getByText("1–25 of 27").waitFor();
    await page.getByRole("link", { name: "Next" }).click();
    await shows(() => rows(page).count(), 2);
    expect(new URL(page.url()).hash).toBe("#/memories?q=walrus&page=2");

    await page.reload();
    await page.getByRole("link", { name: "Walrus 0" }).click();
    await page.getByRole("main").getByRole("link", { name: "Memories", exact: true }).click();
    await page.getByText("26–27 of 27").waitFor();
    expect(await page.getByRole("searchbox", { name: "Search" }).inputValue()).toBe("walrus");

    await page.getByRole("link", { name: "Expired" }).click();
    await page.getByRole("link", { name: "Clear the filters" }).click();
    await shows(() => page.getByRole("searchbox", { name: "Search" }).inputValue(), "");
    await page.getByRole("searchbox", { name: "asset" }).fill("urn:li:dataset:(");
    await page.getByText("Paste a whole URN").waitFor();
    await stack.gms.settle();
    await page.getByRole("searchbox", { name: "asset" }).fill(nameOf(many));
    await shows(() => counts(page), ["All 27", "Valid 27", "Suspect 0", "Expired 0"]);
    await page.getByRole("searchbox", { name: "owner" }).fill("nobody");
    await page.getByRole("link", { name: "Clear the filters" }).click();
    await shows(() => page.getByRole("searchbox", { name: "asset" }).inputValue(), "");
    await page.getByRole("searchbox", { name: "asset" }).fill(few);
    await shows(() => counts(page), ["All 2", "Valid 0", "Suspect 1", "Expired 1"]);
    await page.getByRole("link", { name: /^Memories on .*status$/ }).click();
    await shows(() => counts(page), ["All 1", "Valid 0", "Suspect 1", "Expired 0"]);
  });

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
    const page = await open();
    await page.route("**/api/memories/explain*", (route) => route.fulfill({ json }));
    await page.getByRole("link", { name: "Totals", exact: true }).click();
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

  test("an update leaves focus, typed text, rows and scroll where they were", async () => {
    const page = await open("#/memories?q=walrus", { viewport: { width: 1280, height: 400 } });
    const watched = await rows(page).nth(10).elementHandle();
    const box = page.getByRole("searchbox", { name: "asset" });
    await box.pressSequentially("urn:li:data");
    await page.evaluate(() => scrollTo(0, 800));
    const { y } = await watched.boundingBox();
    await record("Walrus arrives", "It is new.", stack.table());
    await page.getByRole("link", { name: "Walrus arrives" }).waitFor();
    expect(await box.evaluate((input) => [input === document.activeElement, input.value])).toEqual([
      true,
      "urn:li:data",
    ]);
    // The browser holds still what is being read, although a row has been added above it.
    expect(Math.abs((await watched.boundingBox()).y - y)).toBeLessThan(2);

    const link = page.getByRole("link", { name: "Walrus 12" });
    await link.scrollIntoViewIfNeeded();
    const top = await page.evaluate(() => scrollY);
    await link.press("Enter");
    await page.getByRole("region", { name: "Provenance" }).waitFor();
    await page.goBack();
    await shows(() => page.evaluate(() => scrollY), top);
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
    await stack.becomes(urn, "SUSPECT");

    const page = await open();
    await tabTo(page.getByRole("button", { name: "Skip to content" }));
    await page.keyboard.press("Enter");
    await tabTo(page.getByRole("link", { name: "Suspect" }));
    await page.keyboard.press("Enter");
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
    expect(await focused(page)).toBe("Confirm");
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
    expect(await focused(page)).toBe("Only paid orders count");
  });

  test("a change that lands behind the dialog is not confirmed, and a superseded memory cannot be restored", async () => {
    const table = stack.table();
    const urn = await record("Ibis title", "Ibis text", table);
    stack.write(table, "deprecation", { deprecated: true, note: "", actor: user("owner") });
    const page = await open(at(urn));
    await page.getByRole("button", { name: "Confirm" }).click();
    stack.write(table, "schemaMetadata", schema({ ...SHOP, status: "VARCHAR(200)" }));
    await page.getByText("VARCHAR(200)").first().waitFor({ state: "attached" });
    await page.getByRole("dialog").getByRole("button", { name: "Confirm" }).click();
    expect(await page.getByRole("alert").textContent()).toContain("has changed since it was shown");
    expect((await stack.call("explain", { urn })).status).toBe("SUSPECT");

    await stack.call("record", { title: "Stork", text: "Stork text", dependsOn: [table], supersedes: urn });
    await page.getByRole("heading", { name: "Withdrawn memory" }).waitFor();
    expect(await page.getByRole("button", { name: "Restore" }).count()).toBe(0);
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

  test.each([
    ["#/nowhere", "There is nothing at this address"],
    ["#/memories/%E0%A4%A", "expected a URN that starts with urn:li:document:"],
    ["#/memories?page=999", "The list ends before this page"],
    ["#/memories?page=x&status=y&asset=", "1–25 of"],
    ["#/diagnoses/none", "There is no diagnosis none"],
  ])("%s explains itself", async (hash, text) => {
    const page = await open(hash);
    expect(await eventually(() => page.getByText(text).count())).toBe(1);
  });
});
