import { writeFileSync } from "node:fs";
import { join } from "node:path";
import getPort from "get-port";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";
import { column, entry, schema, table } from "../support/catalog.ts";
import { receiver } from "../support/receiver.ts";
import { startPostgres } from "../support/services/postgres.ts";
import { quiet, scratchFolder, spawnDaemon, vigil } from "../support/vigil.ts";
import { expectAccessible, expectInert, focused, hasChromium, MARKUP, shows, useBrowser } from "./browser.ts";

const ORDERS = table("shop.orders");

describe.skipIf(!hasChromium)("health on the page", () => {
  const openAt = useBrowser();
  let postgres = null;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.stop());

  /** These tests break what the daemon needs, so each has a daemon and a GMS of its own. */
  async function start(given = {}) {
    const gms = await startSandbox();
    const settings = { datahub: { server: gms.url }, postgres: { url: await postgres.freshDatabase() }, ...given };
    const rig = {
      gms,
      settings,
      daemon: await spawnDaemon(settings),
      open: (hash) => openAt(hash, { url: rig.daemon.url }),
      write: (urn, columns) => gms.ingest([entry(urn, "schemaMetadata", schema(columns))]),
      /** Records a memory, and then drops its column. */
      async expire(name) {
        rig.write(ORDERS, { id: "INT", [name]: "INT" });
        await rig.daemon.call("record", { title: name, text: name, dependsOn: [column(ORDERS, name)] });
        rig.write(ORDERS, { id: "INT" });
      },
    };
    onTestFinished(async () => {
      await rig.daemon.stop();
      await rig.gms?.close();
    });
    return rig;
  }
  const connections = (page) => page.getByRole("region", { name: "Warehouses and channels" }).getByRole("listitem");
  const letters = (page) => page.getByRole("list", { name: "Dead letters" }).locator("> li");

  test("a warehouse that is gone and a channel that answers 503 are shown, and leave the daemon ready", async () => {
    let answer = [503];
    const slack = await receiver(() => answer);
    const gone = `postgres://vigil:s3cret@127.0.0.1:${await getPort({ host: "127.0.0.1" })}/shop`;
    const warehouses = [
      { platform: "postgres", platform_instance: "gone", url: gone },
      { platform: "postgres", url: postgres.url },
    ];
    const { daemon, open, expire } = await start({
      warehouses,
      notifications: { slack: { url: `${slack.url}/s3cret` } },
    });
    await expire("tax");
    const page = await open();
    await page.getByRole("link", { name: "Degraded" }).click();
    const lines = [
      /^Failinggone warehouse.*cannot be reached.*ECONNREFUSED/,
      /^Answeringpostgres warehouse/,
      /^Failingslack channel.*answered 503/,
    ];
    await shows(
      () => connections(page).allTextContents(),
      lines.map((line) => expect.stringMatching(line)),
    );
    await page.getByRole("main").getByText("Degraded").waitFor();
    await expectAccessible(page, "outages");

    const { code, stdout } = await vigil(["status", "--url", daemon.url]);
    expect(stdout).toMatch(/is ready, with 2 warnings\nWarning: +the gone warehouse.*\nWarning: +the slack channel/);
    expect([code, (await fetch(`${daemon.url}/readyz`)).status]).toEqual([0, 200]);
    expect(stdout + (await page.content())).not.toContain("s3cret");

    answer = [200];
    await connections(page).filter({ hasText: "slack" }).getByText("Answering").waitFor();
  }, 120_000);

  test("a dead letter names its alert, or says what its message was", async () => {
    const slack = await receiver(() => [404]);
    const { daemon, open, expire } = await start({ notifications: { slack: { url: slack.url } } });
    const alert = {
      status: "firing",
      startsAt: "2026-03-01T06:00:00Z",
      annotations: { description: "A long runbook. ".repeat(100) },
      labels: { alertname: "FareErrorHigh", team: MARKUP },
    };
    const headers = { "content-type": "application/json" };
    await fetch(`${daemon.url}/api/alerts`, { method: "POST", headers, body: JSON.stringify({ alerts: [alert] }) });
    await expire("tax");
    const [message, named] = [
      "Message to slack: shop.orders: 1 memory expired",
      "Alert FareErrorHigh, started 2026-03-01T06:00:00Z",
    ];
    const page = await open("#/health");
    await shows(() => letters(page).locator(".title").allTextContents(), [message, named]);
    await letters(page).getByText("Column tax (INT) was dropped from shop.orders").waitFor();
    await page.getByText("What was received").click();
    await page.getByText('"alertname":"FareErrorHigh"').waitFor();
    await expectInert(page);
    await expectAccessible(page, "dead-letters");
    const { stdout } = await vigil(["dead-letters", "list", "--url", daemon.url]);
    for (const title of [message, named]) expect(stdout).toContain(title);

    await connections(page).getByText("Failing").waitFor();
    await page.getByRole("button", { name: `Dismiss ${message}` }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Dismiss" }).click();
    await page.getByText("Ready", { exact: true }).waitFor();
  }, 120_000);

  test("failed work arrives as dead letters, and is dismissed and retried", async () => {
    const folder = scratchFolder();
    const mended = join(folder, "mended");
    writeFileSync(
      join(folder, "fussy.mjs"),
      `import { existsSync } from "node:fs";
       export default {
         name: "fussy", on: { change: { aspects: ["schemaMetadata"] } }, attempts: 1,
         run() { if (!existsSync(${JSON.stringify(mended)})) throw new Error(${JSON.stringify(MARKUP)}); },
       };`,
    );
    const { daemon, open, write } = await start({ handlers: [folder] });
    const page = await open("#/health");
    await page.getByText("No dead letters").waitFor();
    for (const name of ["first", "second"]) write(table(name), { id: "INT" });
    await page.getByRole("link", { name: "Health 2" }).waitFor();
    await shows(() => page.getByText(MARKUP).count(), 2);
    expect(await page.getByRole("rowheader").allTextContents()).toContain("fussy");
    await expectInert(page);
    await expectAccessible(page, "health");

    await page.getByRole("button", { name: "Dismiss fussy for first" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Dismiss" }).click();
    await shows(() => letters(page).count(), 1);
    writeFileSync(mended, "");
    await page.getByRole("button", { name: "Retry fussy for second" }).press("Enter");
    await page.getByText("No dead letters").waitFor();
    await shows(() => focused(page), "Dead letters");
    await quiet(daemon.call);
    expect((await daemon.call("deadLetters", {})).total).toBe(0);
  }, 120_000);

  test("it keeps what it had while the daemon is away, and sees it come back in shadow mode", async () => {
    const rig = await start();
    rig.write(ORDERS, { id: "INT" });
    await rig.daemon.call("record", { title: "Kept", text: "Shown meanwhile.", dependsOn: [ORDERS] });
    const page = await rig.open();
    await page.getByText("Shown meanwhile.").waitFor();
    await rig.daemon.stop();
    await page.getByRole("status").getByText("Vigil is not answering").waitFor();
    expect(await page.getByText("Shown meanwhile.").count()).toBe(1);
    await expectAccessible(page, "offline");

    const http = { port: Number(new URL(rig.daemon.url).port) };
    rig.daemon = await spawnDaemon({ ...rig.settings, http }, { args: ["--dry-run"] });
    await page.getByRole("status").getByText("Shadow mode").waitFor();
    expect(await page.getByText("not answering").count()).toBe(0);
  }, 180_000);

  test("it says why the daemon is not ready", async () => {
    const rig = await start();
    const page = await rig.open();
    await rig.gms.close();
    rig.gms = undefined;
    await page.getByRole("link", { name: "See why" }).click();
    await page.getByRole("main").getByText("Not ready").waitFor();
    await page.getByRole("main").getByText("127.0.0.1").first().waitFor();
    await expectAccessible(page, "not-ready");
  }, 120_000);
});
