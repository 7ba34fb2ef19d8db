import { describe, expect, test } from "vitest";
import { useTaxis } from "../incidents/rig.ts";
import { daysAgo, stalled } from "../incidents/taxi.ts";
import { entry, schema } from "../support/catalog.ts";
import { vigil as cli } from "../support/vigil.ts";
import { expectAccessible, hasChromium, useBrowser } from "./browser.ts";

describe.skipIf(!hasChromium)("guards on the page", () => {
  // No guard runs by itself during a test.
  const vigil = useTaxis({ settings: { guards: { every: "1h" } } });
  const open = useBrowser(() => vigil.daemon);
  const card = (page, name) => page.getByRole("region", { name, exact: true });
  const fact = (page, name) => card(page, "Status").locator("dl > div", { hasText: name }).locator("time");
  const states = (page) => card(page, "Past runs").locator(".badge").allTextContents();

  async function blamed() {
    const taxi = await vigil.pipeline(stalled(3));
    const { applied } = await vigil.call("diagnose", { urn: taxi.model, asOf: daysAgo(1), apply: true });
    return { ...taxi, id: applied.id, table: `${taxi.name}.main.staging` };
  }

  test("a guard leads to the model's diagnosis that blames its table, and so does the filter", async () => {
    const [taxi, other] = [await blamed(), await blamed()];
    const page = await open("#/guards");
    const row = page.getByRole("listitem").filter({ has: page.getByRole("link", { name: taxi.table }) });
    await row.getByRole("link", { name: "Diagnoses" }).click();
    const titles = () => page.getByRole("list", { name: "Diagnoses" }).locator(".title").allTextContents();
    await expect.poll(titles).toEqual([`${taxi.name}_fares_0`]);
    await page.getByRole("searchbox").fill(other.staging);
    await expect.poll(titles).toEqual([`${other.name}_fares_0`]);
    const asked = page.waitForRequest(/diagnoses\?model=main\.staging/);
    await page.getByRole("searchbox").fill("main.staging");
    await asked;
  });

  test("a guard's own page has its runs and incidents, and Run now confirms a repair", async () => {
    const taxi = await blamed();
    const page = await open(`#/diagnoses/${taxi.id}`);
    await page.getByRole("link", { name: "Run its guard" }).click();
    await page.getByRole("heading", { name: taxi.table, level: 1 }).waitFor();
    const since = await fact(page, "Failing since").getAttribute("datetime");
    expect(Date.parse(await fact(page, "Next run").getAttribute("datetime"))).toBeGreaterThan(Date.parse(since));

    await page.getByRole("button", { name: "Run now" }).click();
    await page.getByText(`The guard on ${taxi.table} ran: failing.`).waitFor();
    await expect.poll(() => states(page)).toEqual(["Failing", "Failing"]);
    expect(await fact(page, "Failing since").getAttribute("datetime")).toBe(since);
    await expectAccessible(page, "guard");

    taxi.load();
    await page.getByRole("button", { name: "Run now" }).click();
    await expect.poll(() => states(page)).toEqual(["Passing", "Failing", "Failing"]);
    expect(await fact(page, "Failing since").count()).toBe(0);

    taxi.load(stalled(4));
    const { stdout } = await cli(["guard", "run", taxi.staging, "--config", vigil.daemon.config]);
    expect(stdout).toContain("failing");
    const incidents = card(page, "Incidents").getByRole("listitem");
    await incidents.nth(1).waitFor();
    expect(await incidents.allTextContents()).toEqual([
      expect.stringMatching(/^OpenStale/),
      expect.stringMatching(/^ResolvedStale.*has recovered/),
    ]);
    expect(await incidents.last().getByRole("link", { name: "Diagnosis" }).getAttribute("href")).toContain(taxi.id);

    await page.getByRole("button", { name: "Remove" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
    await page.getByText("This guard has been removed").waitFor();
    expect((await states(page))[0]).toBe("Failing");
    await expect(vigil.call("runGuard", { urn: taxi.staging })).rejects.toThrow("there is no guard");
  });

  test("a table that was never guarded says so", async () => {
    const page = await open(`#/guards/${encodeURIComponent((await vigil.pipeline()).raw)}`);
    expect(await page.getByRole("alert").textContent()).toContain("There is no guard on");
  });

  test("twins in two environments have buttons that differ", async () => {
    const { raw, name } = await vigil.pipeline();
    const twin = raw.replace(",PROD)", ",DEV)");
    vigil.gms.ingest([entry(twin, "schemaMetadata", schema({ trip_id: "INTEGER" }))]);
    await vigil.gms.settle();
    for (const urn of [raw, twin]) await vigil.call("watch", { urn });
    const page = await open("#/guards");
    await page.getByRole("button", { name: `Remove ${name}.main.raw (PROD)` }).waitFor();
    await page.getByRole("button", { name: `Remove ${name}.main.raw (DEV)` }).click();
    await page.getByRole("dialog", { name: "raw (DEV)?" }).getByRole("button", { name: "Remove" }).click();
    await page.getByText("is no longer guarded").waitFor();
    expect((await vigil.call("guards")).guards).toMatchObject([{ tableUrn: raw }]);
  });
});
