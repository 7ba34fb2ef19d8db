import { range } from "es-toolkit";
import { describe, expect, test } from "vitest";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { useTaxis } from "../incidents/rig.ts";
import { daysAgo, nulled, pointOn, SOUND, stalled } from "../incidents/taxi.ts";
import { entry, owners, STAMP, schema, table, tags, upstreams, user, view } from "../support/catalog.ts";
import { vigil as cli, eventually } from "../support/vigil.ts";
import { expectAccessible, focused, hasChromium, useBrowser } from "./browser.ts";

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };

const card = (page, name) => page.getByRole("region", { name, exact: true });
const nodesOn = (page) => card(page, "Lineage graph").getByRole("button");
const culpritOn = (page) => page.locator(".hop.culprit");

/** A chart's figures, oldest first. */
async function figuresOf(chart) {
  await chart.getByText("Figures").click();
  await chart.getByRole("table").waitFor();
  const rows = await chart
    .locator("tbody tr")
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
  return rows.reverse();
}

/** The periods that are shaded on the canvas itself, counted back from the latest. */
function shadedOn(chart, periods) {
  return chart.locator("canvas").evaluate((canvas, count) => {
    const plot = canvas.parentElement.querySelector(".u-over");
    const { data } = canvas.getContext("2d").getImageData(plot.offsetLeft, plot.offsetTop + 2, plot.offsetWidth, 1);
    const isShaded = (back) => {
      const x = Math.round((plot.offsetWidth * (count - 1 - back + 0.7)) / (count + 0.4));
      const [red, green, , alpha] = data.slice(4 * x, 4 * x + 4);
      return alpha > 0 && red > green + 10;
    };
    return Array.from({ length: count }, (_, back) => back).filter(isShaded);
  }, periods);
}

describe.skipIf(!hasChromium)("a diagnosis's evidence on the page", () => {
  const vigil = useTaxis({ settings: { guards: { every: "1h" } } });
  const open = useBrowser(() => vigil.daemon);

  async function openDiagnosisOf(urn, options) {
    await vigil.gms.settle();
    const { applied } = await vigil.call("diagnose", { urn, asOf: daysAgo(1), apply: true });
    const page = await open(`#/diagnoses/${applied.id}`, options);
    await nodesOn(page).first().waitFor();
    return page;
  }

  /** A model that reads some tables, which no connection serves. */
  function modelReading(name, tables) {
    const model = `urn:li:mlModel:(urn:li:dataPlatform:mlflow,${name},PROD)`;
    vigil.gms.ingest([
      ...tables.map((urn) => entry(urn, "schemaMetadata", schema({ id: "INT" }))),
      entry(model, "mlModelTrainingData", { trainingData: tables.map((dataset) => ({ dataset })) }),
    ]);
    return model;
  }

  function modelBelowChain(name, length) {
    const tables = range(length).map((n) => table(`${name}.analytics.int_orders_enriched_step_${n}`));
    vigil.gms.ingest(tables.slice(1).map((urn, n) => entry(urn, "upstreamLineage", upstreams(tables[n]))));
    return modelReading(name, tables.slice(-1));
  }

  test("it says whom to call and what to do, and names every model and dashboard, as the CLI does", async () => {
    const { model, models, staging, mart } = await vigil.pipeline(stalled(3), { models: 12 });
    const people = ["ana", "bo", "cy", "di"];
    vigil.write(staging, "ownership", owners(...people.map(user)));
    vigil.write("urn:li:dashboard:(looker,dashboards.41)", "dashboardInfo", {
      title: "Takings",
      description: "",
      datasets: [mart],
      lastModified: { created: STAMP, lastModified: STAMP },
    });
    const page = await openDiagnosisOf(model);
    const next = card(page, "What to do next");
    expect(await next.textContent()).toContain("find out why its load has stopped");
    for (const name of people) await next.getByRole("link", { name: `${name} in DataHub` }).waitFor();
    const others = [...models.slice(1).map((urn) => urn.split(",")[1]), "Takings"];
    for (const name of others)
      await card(page, "Verdict")
        .getByRole("link", { name: `${name} in DataHub` })
        .waitFor();
    await expectAccessible(page, "next-step");

    const { stdout } = await cli(["diagnose", model, "--as-of", daysAgo(1), "--config", vigil.daemon.config]);
    expect(stdout).toContain("owned by ana, bo, cy, di");
    expect(stdout).toContain("find out why its load has stopped");
    expect(stdout.split(/[\s,]+/)).toEqual(expect.arrayContaining(others));
  });

  test("a null spike is charted by its share of nulls, and a later healthy day is not shaded", async () => {
    const page = await openDiagnosisOf((await vigil.pipeline(nulled(4, 3))).model);
    expect(await card(page, "What to do next").textContent()).toContain("None in DataHub");
    await culpritOn(page).getByRole("img", { name: "Share of nulls in fare" }).waitFor();
    await culpritOn(page).getByText("A query that shows it").click();
    await culpritOn(page).getByText("COUNT(`fare`) AS not_null").waitFor();
    await expectAccessible(page, "null-spike");
    const figures = await figuresOf(culpritOn(page));
    expect(figures.slice(-5)).toEqual([
      [daysAgo(5), "0%", "0%", "No"],
      [daysAgo(4), "100%", "0%", "Yes"],
      [daysAgo(3), "100%", "0%", "Yes"],
      [daysAgo(2), "0%", "0%", "No"],
      [daysAgo(1), "0%", "0%", "No"],
    ]);
    await expect.poll(() => shadedOn(culpritOn(page), figures.length)).toEqual([2, 3]);
  });

  test("a gap of one day has only that day shaded", async () => {
    const page = await openDiagnosisOf((await vigil.pipeline(`${SOUND} WHERE pickup_date <> '${daysAgo(4)}'`)).model);
    const figures = await figuresOf(culpritOn(page));
    expect(figures.filter((row) => row.at(-1) === "Yes")).toEqual([[daysAgo(4), "0", expect.any(String), "Yes"]]);
    await expect.poll(() => shadedOn(culpritOn(page), figures.length)).toEqual([3]);
  });

  test("a lost segment is named and charted", async () => {
    const taxi = await vigil.pipeline();
    taxi.run(`DELETE FROM raw WHERE zone = 'z1' AND pickup_date >= '${daysAgo(3)}'`);
    taxi.load();
    const page = await openDiagnosisOf(taxi.model);
    await culpritOn(page).getByText("zone = z1").waitFor();
    await culpritOn(page).getByRole("img", { name: "Share of rows with zone z1" }).waitFor();
    await expectAccessible(page, "lost-segment");
  });

  test("a change of unit is charted by its mean, unless the column is personal", async () => {
    const taxi = await vigil.pipeline();
    taxi.run(`UPDATE raw SET fare = fare * 100 WHERE pickup_date >= '${daysAgo(2)}'`);
    taxi.load();
    const chartNow = async () => {
      const { evidence } = await vigil.call("diagnose", { urn: taxi.model, asOf: daysAgo(1) });
      return evidence.find(({ urn }) => urn === taxi.raw).findings[0].chart;
    };
    const faultyDates = [daysAgo(2), daysAgo(1)];
    expect(await chartNow()).toMatchObject({ measure: "Mean of fare", faultyDates });
    const editableSchemaFieldInfo = [{ fieldPath: "fare", globalTags: tags("urn:li:tag:pii") }];
    vigil.write(taxi.raw, "editableSchemaMetadata", { editableSchemaFieldInfo });
    await vigil.gms.settle();
    expect(await chartNow()).toMatchObject({ measure: "Rows", faultyDates });
  });

  test("a deploy shows its diff, its author, and what the earlier SQL gives, which DataHub is not told", async () => {
    const sql = (fare) => `SELECT trip_id,\n  pickup_date,\n  ${fare},\n  zone\nFROM raw`;
    const taxi = await vigil.pipeline();
    vigil.write(taxi.staging, "viewProperties", view(sql("fare")));
    taxi.load(sql("fare * 100 AS fare"));
    vigil.write(taxi.staging, "viewProperties", view(sql("fare * 100 AS fare")), user("deployer"));
    const page = await openDiagnosisOf(taxi.model);
    const diff = culpritOn(page).getByRole("figure", { name: "The change to its SQL" });
    expect(await diff.locator("del").allTextContents()).toEqual(["-  fare,\n"]);
    expect(await diff.locator("ins").allTextContents()).toEqual(["+  fare * 100 AS fare,\n"]);
    await culpritOn(page).getByRole("link", { name: "deployer" }).waitFor();
    await expectAccessible(page, "deploy");
    const [, now, earlier] = (await figuresOf(culpritOn(page))).at(-1);
    expect(Number(now.replace(",", "")) / Number(earlier)).toBeCloseTo(100, 0);

    const records = () => JSON.stringify(vigil.gms.urns("platformResource").map(vigil.gms.entity));
    const { id } = (await vigil.diagnoses(taxi.model))[0];
    await eventually(() => vigil.gms.urns("platformResource").some((urn) => urn.includes(id)));
    expect(records()).not.toContain("By the earlier SQL");
  });

  test("long names that share an ending, and twins in two environments, have labels that differ", async () => {
    const ending = "_customer_orders_with_returns_and_refunds_daily_snapshot_v2";
    const long = range(44).map((n) => table(`warehouse.analytics.region_${n}${ending}`));
    const twins = ["PROD", "DEV"].map((env) => datasetUrn("postgres", "warehouse.analytics.orders", env));
    const page = await openDiagnosisOf(modelReading("wide", [...long, ...twins]));
    const names = nodesOn(page).locator(".name");
    const labels = await names.allTextContents();
    expect(new Set(labels).size).toBe(47);
    expect(labels).toEqual(expect.arrayContaining([`region_7${ending}`, "orders (PROD)", "orders (DEV)"]));
    const spills = (name) => name.scrollWidth > name.clientWidth || name.offsetHeight > name.parentElement.clientHeight;
    for (const name of await names.all()) expect(await name.evaluate(spills)).toBe(false);
    await page.getByRole("heading", { name: "warehouse.analytics.orders (DEV)" }).waitFor();

    const unprobed = card(page, "Verdict").locator("dd", { has: page.getByRole("button") });
    await unprobed.getByRole("button", { name: "and 40 more" }).click();
    await unprobed.getByRole("button", { name: "Show fewer" }).waitFor();
    expect(await unprobed.getByRole("link").count()).toBe(46);
    await expectAccessible(page, "long-names");
  });

  test("a lineage of 15 hops is all in view at 1280 px", async () => {
    const page = await openDiagnosisOf(modelBelowChain("deep", 15));
    const boxes = await Promise.all((await nodesOn(page).all()).map((node) => node.boundingBox()));
    expect(boxes).toHaveLength(16);
    const frame = await card(page, "Lineage graph").boundingBox();
    const isOutside = ({ x, y, width, height }) =>
      x < frame.x || y < frame.y || x + width > frame.x + frame.width || y + height > frame.y + frame.height;
    expect(boxes.filter(isOutside)).toEqual([]);
    expect(frame.y + frame.height).toBeLessThan(800);
    await expectAccessible(page, "deep");
  });

  test("on a phone, Back returns from a hop's evidence to the graph, and then to the list", async () => {
    const model = modelBelowChain("tapped", 6);
    await vigil.gms.settle();
    await vigil.call("diagnose", { urn: model, apply: true });
    const page = await open("#/diagnoses", PHONE);
    await page.getByRole("link", { name: "tapped", exact: true }).tap();
    const node = (step) => nodesOn(page).filter({ hasText: `step_${step}` });
    for (const step of [1, 4]) {
      await node(step).tap();
      await expect.poll(() => focused(page)).toMatch(`tapped.analytics.int_orders_enriched_step_${step} in DataHub`);
    }
    await page.goBack();
    await expect.poll(() => node(1).evaluate((element) => element === document.activeElement)).toBe(true);
    const isInView = ({ y }) => y >= 0 && y < PHONE.viewport.height;
    await expect.poll(async () => isInView(await node(1).boundingBox())).toBe(true);
    await page.goBack();
    await page.getByRole("heading", { name: "Diagnoses" }).waitFor();
  });

  test("a table with a dbt source is drawn once, on the page and in the CLI", async () => {
    const { model, raw, staging } = await vigil.pipeline(stalled(3));
    const [source, node] = [raw, staging].map((urn) => urn.replace(":sqlite,", ":dbt,"));
    vigil.gms.ingest([
      ...[
        [raw, source],
        [source, raw],
        [staging, node],
        [node, staging],
      ].map(([urn, sibling]) => entry(urn, "siblings", { siblings: [sibling], primary: urn.includes(":dbt,") })),
      entry(source, "upstreamLineage", upstreams(raw)),
      entry(node, "upstreamLineage", upstreams(source)),
      entry(staging, "upstreamLineage", upstreams(raw, node)),
    ]);
    const page = await openDiagnosisOf(model);
    const labels = await nodesOn(page).locator(".name").allTextContents();
    expect(labels.slice(0, -1)).toEqual(["raw", "staging", "mart", "revenue"]);
    await page.goto(`${page.url()}?hop=${encodeURIComponent(source)}`);
    await expect.poll(() => focused(page)).toMatch(/^\S+main.raw in DataHub/);
    const { stdout } = await cli(["diagnose", model, "--config", vigil.daemon.config]);
    expect(stdout.split("\n\n")[0].match(/main\.\w+/g)).toEqual(["main.mart", "main.staging", "main.raw"]);
  });

  test("a cleared diagnosis is closed, and opens again only when a table breaks", async () => {
    const taxi = await vigil.pipeline();
    await vigil.send(pointOn(taxi.model, 3, 0.3));
    const [{ id, reportUrn }] = await vigil.lists(taxi.model, [{ state: "cleared" }]);
    const page = await open(`#/diagnoses/${id}`);
    await page.getByRole("button", { name: "Close diagnosis" }).waitFor();
    await expectAccessible(page, "cleared");
    await page.getByRole("button", { name: "Close diagnosis" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Close diagnosis" }).click();
    await page.locator(".heading").getByText("Dismissed").waitFor();
    await vigil.becomes(reportUrn, "EXPIRED");

    await vigil.send(pointOn(taxi.model, 2, 0.3));
    await vigil.judged();
    expect(await vigil.diagnoses(taxi.model)).toMatchObject([{ status: "dismissed", reportUrn }]);
    taxi.load(stalled(3));
    await vigil.send(pointOn(taxi.model, 1, 0.3));
    await page.locator(".heading").getByText("Pipeline failure").waitFor();
    expect(await vigil.diagnoses(taxi.model)).toMatchObject([{ id, status: "open" }]);
    expect(await page.getByRole("button", { name: "Close diagnosis" }).count()).toBe(0);
    await expect(vigil.call("closeDiagnosis", { id })).rejects.toThrow("repair the table");
  });
});
