import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { pipelineOn } from "../../src/demo/pipeline.ts";
import { generateTrips } from "../../src/demo/trips.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import { entry, schema, table, upstreams } from "../support/catalog.ts";
import { useStack } from "../support/stack.ts";
import { eventually, scratchFolder } from "../support/vigil.ts";
import { expectAccessible, expectInert, focused, hasChromium, MARKUP, tabTo, useBrowser } from "./browser.ts";

const file = join(scratchFolder(), "taxi.db");
const warehouse = await openSqlite(file);
afterAll(() => warehouse.close());

describe.skipIf(!hasChromium)("diagnoses and guards on the page", () => {
  const metrics = { rules: [{ metric: "mape", above: 0.05 }] };
  const stack = useStack({ settings: { warehouses: [warehouse.settings], metrics, guards: { every: "2s" } } });
  const open = useBrowser(() => stack.daemon);
  const yesterday = Math.floor(Date.now() / 86_400_000) - 1;
  const pipeline = pipelineOn(warehouse);
  const hop = (page, name) => page.getByRole("listitem").filter({ has: page.getByRole("heading", { name }) });
  let id = "";

  beforeAll(async () => {
    stack.gms.ingest(pipeline.catalog);
    await pipeline.create(generateTrips(yesterday));
    await pipeline.loadThrough(yesterday - 3);
    await stack.gms.settle();
    for (const point of (await pipeline.errors()).slice(-12)) {
      const headers = { "content-type": "application/json" };
      await fetch(`${stack.daemon.url}/api/metrics`, { method: "POST", headers, body: JSON.stringify(point) });
    }
    const isFailure = ({ verdict }) => verdict === "pipeline_failure";
    ({ id } = await eventually(async () => (await stack.call("diagnoses")).diagnoses.find(isFailure)));
  });

  test("the graph names the culprit and symptom in words, in the order that data flows", async () => {
    const page = await open("#/diagnoses");
    await page.getByText("The pipeline broke:").waitFor();
    await expectAccessible(page, "diagnoses");
    await page
      .getByRole("listitem")
      .filter({ hasText: "The pipeline broke" })
      .getByRole("link", { name: "fare_model" })
      .click();
    const nodes = page.getByRole("region", { name: "Lineage graph" }).getByRole("button");
    await nodes.first().waitFor();
    expect(new URL(page.url()).hash).toBe(`#/diagnoses/${id}`);
    expect(await nodes.allTextContents()).toEqual(
      [/raw_tripsSound/, /staging_tripsCulpritStale/, /mart_daily_faresSymptom/, /fare_per_mile/, /fare_model/].map(
        (text) => expect.stringMatching(text),
      ),
    );
    await expectAccessible(page, "diagnosis");

    await tabTo(nodes.nth(1));
    await page.keyboard.press("Enter");
    await expect.poll(() => focused(page)).toMatch(/^taxi.main.staging_trips.*Culprit.*3 days behind/);
    await page.reload();
    await eventually(async () => (await focused(page)).startsWith("taxi.main.staging_trips"));
  });

  test("charts are drawn from the daemon's figures, which can be read as a table", async () => {
    const { points, evidence } = await stack.call("explainDiagnosis", { id });
    const page = await open(`#/diagnoses/${id}`);
    const figures = async (within) => {
      await within.getByText("Figures").click();
      await within.getByRole("table").waitFor();
      return within
        .locator("tbody tr")
        .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
    };
    const metric = await figures(page.getByRole("region", { name: "Metric: mape" }));
    const { value } = points.at(-1);
    expect(metric).toHaveLength(points.length);
    expect(metric[0].slice(1)).toEqual([`${value}`, "0.05", `${value}`]);
    const { periods } = evidence.find(({ state }) => state === "culprit");
    const rows = await figures(hop(page, "staging_trips"));
    expect(rows.map(([date, count]) => [date, Number(count.replace(",", ""))]).reverse()).toEqual(
      periods.map((one) => [one.date, one.rows]),
    );

    const canvases = () => page.locator("canvas").evaluateAll((all) => all.map((canvas) => canvas.toDataURL()));
    const light = await canvases();
    expect(new Set(light).size).toBe(4);
    const canvas = await page.locator("canvas").first().elementHandle();
    for (const _ of [1, 2]) await page.waitForResponse(/diagnoses\/explain/);
    expect(await canvas.evaluate((element) => element.isConnected)).toBe(true);
    await page.emulateMedia({ colorScheme: "dark" });
    await expect.poll(async () => (await canvases()).filter((picture) => light.includes(picture))).toEqual([]);
  });

  test("a hop that could not be probed says what to configure, and its name stays text", async () => {
    const [odd, below] = [table(`shop.${MARKUP}`), table("shop.below")];
    stack.gms.ingest([
      ...[odd, below].map((urn) => entry(urn, "schemaMetadata", schema({ [MARKUP]: "INT" }))),
      entry(below, "upstreamLineage", upstreams(odd)),
    ]);
    await stack.gms.settle();
    const { applied } = await stack.call("diagnose", { urn: below, apply: true });
    const page = await open(`#/diagnoses/${applied.id}`);
    expect(await hop(page, MARKUP).textContent()).toMatch(/Not probed.*To see more/);
    await expectInert(page);
    await expectAccessible(page, "inconclusive");
  });

  test("a guard shows its evidence and is removed", async () => {
    await stack.call("watch", { urn: pipeline.model });
    const page = await open("#/guards");
    const staging = page
      .getByRole("list", { name: "Guards" })
      .locator("> li", { has: page.getByRole("button", { name: "Remove taxi.main.staging_trips" }) });
    expect(await staging.textContent()).toMatch(/^Failing.*Last run.*Hours since last load/);
    expect(await staging.getByRole("link", { name: "Assertion" }).getAttribute("href")).toMatch(
      /^http:\/\/localhost:9002\/dataset\/.*staging_trips,PROD\)\/Quality\/List\?assertion_urn=urn/,
    );
    await expectAccessible(page, "guards");

    await page.getByRole("button", { name: "Remove taxi.main.raw_trips" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
    await page.getByText("taxi.main.raw_trips is no longer guarded.").waitFor();
    expect((await stack.call("guards")).total).toBe(2);
  });

  test("accepting a guard resolves its diagnosis before another reader's eyes", async () => {
    const [reader, page] = [await open(`#/diagnoses/${id}`), await open("#/guards?state=failing")];
    await reader.getByText("Open", { exact: true }).waitFor();
    await page.getByRole("button", { name: "Accept taxi.main.staging_trips" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Accept" }).click();
    await page.getByText("taxi.main.staging_trips was accepted as it is.").waitFor();
    await reader.locator(".heading").getByText("Resolved").waitFor();
    expect(await reader.getByRole("region", { name: "Verdict" }).textContent()).toContain("accepted as it is");
  });
});
