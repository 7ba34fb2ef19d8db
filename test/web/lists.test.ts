import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { promisify } from "node:util";
import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { datasetUrn, nameOf } from "../../src/datahub/urn.ts";
import { column, owners, schema, user } from "../support/catalog.ts";
import { SHOP } from "../support/stack.ts";
import { CLEAN_ENV, scratchFolder, VIGIL } from "../support/vigil.ts";
import { expectAccessible, focused, hasChromium, holdRequests, shows } from "./browser.ts";
import { at, box, counts, rows, titles, useMemories } from "./memory-rig.ts";

describe.skipIf(!hasChromium)("lists on the page", () => {
  const { stack, open, record, recordWalruses } = useMemories();
  const { quantity: _, ...WITHOUT_QUANTITY } = SHOP;
  const unique = (name) => `${name}_${randomUUID().slice(0, 8)}`;
  const hashOf = (page) => new URL(page.url()).hash;
  const scrollOf = (page) => page.evaluate(() => scrollY);
  const statusCounts = async () => (await stack.call("list")).counts;

  test("every section says what to do while it is empty", async () => {
    const page = await open();
    await page.getByText("No memories yet").waitFor();
    await expectAccessible(page, "empty");
    for (const [section, text] of Object.entries({
      Diagnoses: "No diagnoses yet",
      Guards: "No guards yet",
      Health: "No dead letters",
    })) {
      await page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: section }).click();
      await page.getByText(text).waitFor();
      await shows(() => page.title(), `${section} · Vigil`);
    }
  });

  test("the empty page's command records a memory, whatever the column is called", async () => {
    const awkward = "the $buyer's note";
    const table = stack.table({ [awkward]: "TEXT" });
    await stack.gms.settle();
    const page = await open();
    await page.getByRole("textbox", { name: "name a table" }).fill(`${nameOf(table)}.${awkward}`);
    const command = await page.locator(".command", { hasText: "$buyer" }).textContent();
    const script = `vigil() { "$NODE" "$MAIN" "$@"; }; ${command}`;
    const env = { ...CLEAN_ENV, NODE: process.execPath, MAIN: VIGIL };
    await promisify(execFile)("sh", ["-c", script], { env, cwd: scratchFolder() });
    await shows(() => titles(page), ["My first memory"]);
    expect((await stack.call("list")).memories[0].dependsOn).toEqual([column(table, awkward)]);
  });

  test("search, filters and paging live in the address", async () => {
    const [many, few] = [stack.table(), stack.table()];
    await recordWalruses(27, many);
    await record("Statuses are short", "A status fits a narrow column.", column(few, "status"));
    await record("Quantity is in boxes", "Multiply by twelve.", column(few, "quantity"));
    stack.write(few, "schemaMetadata", schema({ ...WITHOUT_QUANTITY, status: "VARCHAR(200)" }));
    await stack.gms.settle();
    const everything = ["All 29", "Valid 27", "Suspect 1", "Expired 1"];

    const page = await open();
    await shows(() => counts(page), everything);
    await expectAccessible(page, "memories");
    await box(page, "Search").fill("walrus");
    await page.getByText("1–25 of 27").waitFor();
    await page.getByRole("link", { name: "Next" }).click();
    await shows(() => titles(page), ["Walrus 1", "Walrus 0"]);
    expect(hashOf(page)).toBe("#/memories?q=walrus&page=2");

    await page.reload();
    await page.getByRole("link", { name: "Walrus 0" }).click();
    await page.getByRole("heading", { name: "Walrus 0" }).waitFor();
    await page.getByRole("main").getByRole("link", { name: "Memories", exact: true }).click();
    await page.getByText("26–27 of 27").waitFor();
    expect(await box(page, "Search").inputValue()).toBe("walrus");

    await page.getByRole("link", { name: "Expired" }).click();
    await page.getByRole("link", { name: "Clear the filters" }).click();
    await shows(() => counts(page), everything);
    expect(await box(page, "Search").inputValue()).toBe("");
    await box(page, "asset").fill("urn:li:dataset:(");
    await page.getByText("Paste a whole URN, or type a name").waitFor();
    await box(page, "asset").fill(few);
    await shows(() => counts(page), ["All 2", "Valid 0", "Suspect 1", "Expired 1"]);
    await page.getByRole("link", { name: /^Memories on .*status$/ }).click();
    await shows(() => counts(page), ["All 1", "Valid 0", "Suspect 1", "Expired 0"]);
  });

  test("an asset and an owner are found by name, and a name that fits several offers them", async () => {
    const name = `shop.${unique("payments")}`;
    const [prod, dev] = ["PROD", "DEV"].map((env) => datasetUrn("postgres", name, env));
    const other = stack.table();
    const [oncall, team] = [user(unique("oncall")), `urn:li:corpGroup:${unique("team")}`];
    for (const urn of [prod, dev]) stack.write(urn, "schemaMetadata", schema(SHOP));
    stack.write(prod, "ownership", owners(oncall));
    stack.write(other, "ownership", owners(team));
    stack.write(oncall, "corpUserInfo", { active: true, displayName: "Data Platform", email: "oncall@example.com" });
    stack.write(team, "corpGroupInfo", { displayName: "Data platform", admins: [], members: [], groups: [] });
    for (const [title, urn] of Object.entries({ Live: prod, Draft: dev, Other: other }))
      await record(title, title, urn);
    await stack.gms.settle();

    const page = await open();
    const matches = () => rows(page, "Matches").allTextContents();
    const choose = (text) => rows(page, "Matches").getByRole("link", { name: text }).click();
    await box(page, "asset").fill(nameOf(other));
    await shows(() => titles(page), ["Other"]);
    await box(page, "asset").fill(name);
    await shows(matches, [`${name} postgres · DEV`, `${name} postgres · PROD`]);
    expect(await rows(page).count()).toBe(0);
    await expectAccessible(page, "candidates");
    await choose("DEV");
    await shows(() => titles(page), ["Draft"]);
    await page.getByText("postgres · DEV").waitFor();

    await box(page, "asset").fill("");
    await shows(() => rows(page).count(), 3);
    await box(page, "owner").fill("OnCall@example.com");
    await shows(() => titles(page), ["Live"]);
    await box(page, "owner").fill(nameOf(team));
    await shows(() => titles(page), ["Other"]);
    // With two names typed, the choice replaces the one that was ambiguous.
    await box(page, "asset").fill(nameOf(other));
    await box(page, "owner").fill("data platform");
    await shows(matches, [`${nameOf(team)} Group`, `${nameOf(oncall)} User`]);
    await choose("Group");
    await shows(() => titles(page), ["Other"]);
    expect([await box(page, "asset").inputValue(), await box(page, "owner").inputValue()]).toEqual([
      nameOf(other),
      team,
    ]);
  });

  test("Enter on Next keeps going, and Back returns to each place as it was left", async () => {
    await recordWalruses(51);
    const page = await open("#/memories?q=walrus", { viewport: { width: 1280, height: 400 } });
    await page.getByText("1–25 of 51").waitFor();
    await page.getByRole("link", { name: "Next" }).focus();
    const bottom = await scrollOf(page);
    expect(bottom).toBeGreaterThan(1000);
    for (const _ of range(3)) await page.keyboard.press("Enter");
    await shows(() => titles(page), ["Walrus 0"]);
    expect([hashOf(page), await focused(page)]).toEqual(["#/memories?q=walrus&page=3", "Next"]);
    await page.evaluate(() => history.go(-2));
    await page.getByRole("link", { name: "Walrus 50" }).waitFor();
    await shows(() => scrollOf(page), bottom);

    const link = page.getByRole("link", { name: "Walrus 38" });
    await link.evaluate((element) => element.scrollIntoView());
    const top = await scrollOf(page);
    const returns = [
      () => page.goBack(),
      () => page.getByRole("main").getByRole("link", { name: "Memories", exact: true }).click(),
    ];
    for (const goBack of returns) {
      await link.press("Enter");
      await page.getByRole("region", { name: "Provenance" }).waitFor();
      expect(await scrollOf(page)).toBe(0);
      await goBack();
      await link.waitFor();
      await shows(() => scrollOf(page), top);
      expect(await box(page, "Search").inputValue()).toBe("walrus");
    }
    await shows(() => page.evaluate(() => history.state.top), top);
    await page.reload();
    await shows(() => scrollOf(page), top);
  });

  test("text typed just before leaving is kept, and stays out of the next view's address", async () => {
    const urn = await record("Walrus", "It is heavy.", stack.table());
    const page = await open();
    await shows(() => titles(page), ["Walrus"]);
    await box(page, "Search").fill("heavy");
    await page.getByRole("link", { name: "Walrus" }).click();
    await page.getByRole("heading", { name: "Walrus" }).waitFor();
    expect(hashOf(page)).toBe(at(urn));
    await page.goBack();
    await shows(() => box(page, "Search").inputValue(), "heavy");
  });

  test("an update leaves focus, typed text, rows and scroll where they were", async () => {
    await recordWalruses(18);
    const page = await open("#/memories?q=walrus", { viewport: { width: 1280, height: 400 } });
    const watched = await rows(page).nth(10).elementHandle();
    await box(page, "asset").fill("urn:li:data:(");
    await page.getByText("Paste a whole URN").waitFor();
    await page.evaluate(() => scrollTo(0, 800));
    const { y } = await watched.boundingBox();
    await record("Walrus arrives", "It is new.", stack.table());
    await page.getByRole("link", { name: "Walrus arrives" }).waitFor();
    const typing = await box(page, "asset").evaluate((input) => [input === document.activeElement, input.value]);
    expect(typing).toEqual([true, "urn:li:data:("]);
    // The browser holds still what is being read, although a row has been added above it.
    await shows(async () => Math.abs((await watched.boundingBox()).y - y) < 2, true);
  });

  test("while the daemon hangs, a new filter shows neither the old rows nor the old refusal", async () => {
    await record("Walrus", "It is heavy.", stack.table());
    const page = await open();
    await shows(() => titles(page), ["Walrus"]);
    let release = await holdRequests(page, "**/api/memories?*");
    await box(page, "asset").fill("nowhere");
    await page.locator(".loading.replacing").waitFor();
    expect(await rows(page).count()).toBe(0);
    await expectAccessible(page, "loading");
    release();
    await page.getByRole("alert").getByText("nothing named nowhere").waitFor();

    release = await holdRequests(page, "**/api/memories?*");
    await box(page, "asset").fill("");
    await page.getByRole("alert").waitFor({ state: "detached" });
    await page.locator(".loading").waitFor();
    expect(await rows(page).count()).toBe(0);
    release();
    await shows(() => titles(page), ["Walrus"]);
  });

  test("columns that return after a bad ingestion are announced, grouped by cause, and restored in one action", async () => {
    const [first, second, lost, foreign] = range(4).map(() => stack.table());
    const mine = user(unique("owner"));
    for (const table of [first, second, lost]) stack.write(table, "ownership", owners(mine));
    await recordWalruses(3, column(first, "quantity"));
    await recordWalruses(2, column(second, "quantity"));
    const stillGone = await record("Gone", "Its column stays away.", column(lost, "quantity"));
    const notMine = await record("Foreign", "It has another owner.", column(foreign, "quantity"));
    for (const table of [first, second, lost, foreign]) stack.write(table, "schemaMetadata", schema(WITHOUT_QUANTITY));
    await shows(statusCounts, expect.objectContaining({ EXPIRED: 7 }));
    for (const table of [first, second, foreign]) stack.write(table, "schemaMetadata", schema(SHOP));
    await stack.quiet();

    const page = await open(at(notMine));
    await page.getByText("The column is back, as INT.").waitFor();
    expect(await page.getByText("(gone)").count()).toBe(0);
    await expectAccessible(page, "returned");
    await page.getByRole("main").getByRole("link", { name: "Memories", exact: true }).click();
    await page.getByText("6 memories expired only because of them").waitFor();
    await expectAccessible(page, "returned-list");
    await box(page, "owner").fill(nameOf(mine));
    await page.getByText("5 memories expired only because of them").waitFor();
    await page.getByRole("link", { name: "By cause" }).click();
    await shows(
      () => rows(page, "Causes").allTextContents(),
      [/^Expired3 memories.*are back/, /^Expired2 memories.*are back/, /^Expired1 memory(?!.*are back)/].map((text) =>
        expect.stringMatching(text),
      ),
    );
    await expectAccessible(page, "causes");

    await page.getByRole("button", { name: "Restore 5 memories" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Restore 5 memories" }).click();
    await page.getByText("5 memories restored.").waitFor();
    await shows(() => rows(page, "Causes").count(), 1);
    const { memories } = await stack.call("list", { status: "EXPIRED" });
    expect(memories.map(({ urn }) => urn)).toEqual([notMine, stillGone]);

    await page.getByRole("button", { name: "Restore 1 memory" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Restore" }).click();
    await page
      .getByRole("alert")
      .getByText(/1 of 1 memory could not be restored.*no column quantity/)
      .waitFor();
  });

  test("a cause lists its memories and is confirmed whole, unless it changes behind the dialog", async () => {
    const [table, other] = [stack.table(), stack.table()];
    await recordWalruses(2, column(table, "status"));
    const leaving = await record("Walrus leaves", "It is forgotten.", column(table, "status"));
    await record("Unaffected", "It rests elsewhere.", other);
    stack.write(table, "schemaMetadata", schema({ ...SHOP, status: "VARCHAR(200)" }));
    await shows(statusCounts, expect.objectContaining({ SUSPECT: 3 }));

    const page = await open("#/memories?view=causes");
    await page.getByRole("link", { name: "3 memories" }).click();
    await shows(() => titles(page), ["Walrus leaves", "Walrus 1", "Walrus 0"]);
    await page.goBack();
    await page.getByRole("button", { name: "Confirm 3 memories" }).click();
    const dialog = page.getByRole("dialog", { name: "Confirm 3 memories?" });
    await dialog.getByText("widened from VARCHAR(50) to VARCHAR(200)").waitFor();
    await stack.call("forget", { urn: leaving });
    await dialog.getByRole("button", { name: "Confirm" }).click();
    await dialog.getByRole("alert").getByText("Nothing was vouched for").waitFor();
    await dialog.getByRole("button", { name: "Close" }).click();
    await page.locator("dialog").waitFor({ state: "detached" });

    await page.getByRole("button", { name: "Confirm 2 memories" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Confirm" }).click();
    await page.getByText("Nothing to decide").waitFor();
    expect(await statusCounts()).toMatchObject({ VALID: 3, SUSPECT: 0 });
  });

  test.each([
    ["#/nowhere", "There is nothing at this address"],
    ["#/memories/%E0%A4%A", "expected a URN that starts with urn:li:document:"],
    ["#/memories?page=999", "The list ends before this page"],
    ["#/memories?page=x&status=y&asset=", "Walrus 0"],
    ["#/diagnoses/none", "There is no diagnosis none"],
  ])("%s explains itself", async (hash, text) => {
    await recordWalruses(1);
    const page = await open(hash);
    await shows(() => page.getByText(text).count(), 1);
  });
});
