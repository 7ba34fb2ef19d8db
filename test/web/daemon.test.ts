import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { useStack } from "../support/stack.ts";
import { eventually, scratchFolder, spawnDaemon } from "../support/vigil.ts";
import { expectAccessible, expectInert, focused, hasChromium, MARKUP, useBrowser } from "./browser.ts";

const TOKEN = "a-token-that-is-long-enough-to-be-one";

describe.skipIf(!hasChromium)("the daemon on the page", () => {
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
  const stack = useStack({ settings: { handlers: [folder], http: { token: TOKEN } } });
  const openWith = useBrowser(() => stack.daemon);
  const open = (hash, options) =>
    openWith(hash, { httpCredentials: { username: "anyone", password: TOKEN }, ...options });
  const get = (path, headers) =>
    fetch(stack.daemon.url + path, { headers: { authorization: `Bearer ${TOKEN}`, ...headers } });

  test("every file needs the token, cannot be framed, and is sent again only if it changed", async () => {
    for (const path of ["/", "/page.js", "/page.css", "/icon.svg"]) {
      expect((await get(path, { authorization: "" })).headers.get("www-authenticate")).toMatch(/^Basic/);
      const { status, headers } = await get(path);
      expect([status, headers.get("x-frame-options")]).toEqual([200, "DENY"]);
      expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
      expect(headers.get("content-security-policy")).not.toContain("unsafe");
      expect((await get(path, { "if-none-match": headers.get("etag") })).status).toBe(304);
    }
  });

  test("it works with the token in the address too", async () => {
    const page = await openWith("#/health", { url: stack.daemon.url.replace("//", `//anyone:${TOKEN}@`) });
    await page.getByText("Ready", { exact: true }).waitFor();
    expect(await page.getByRole("rowheader").allTextContents()).toContain("fussy");
  });

  test("it works behind a proxy that serves it under a path", async () => {
    const relay = async (route) => {
      const path = route.request().url().split("/vigil/")[1];
      if (path === undefined) return route.abort();
      const answer = await get(`/${path}`);
      return route.fulfill({ contentType: answer.headers.get("content-type"), body: await answer.text() });
    };
    const page = await open("#/health", {
      url: `${stack.daemon.url}/vigil`,
      prepare: (each) => each.route("**", relay),
    });
    await page.getByText("Ready", { exact: true }).waitFor();
    expect(await page.getByRole("rowheader").allTextContents()).toContain("fussy");
  });

  test("dead letters arrive, and are dismissed and retried", async () => {
    const page = await open("#/health");
    await page.getByText("No dead letters").waitFor();
    const [first, second] = [stack.table(), stack.table()];
    await page.getByRole("link", { name: "Health 2" }).waitFor();
    await eventually(async () => (await page.getByText(MARKUP).count()) === 2);
    await expectInert(page);
    await expectAccessible(page, "health");

    await page.getByRole("button", { name: `Dismiss ${first}` }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Dismiss" }).click();
    await page.getByRole("link", { name: "Health 1" }).waitFor();
    writeFileSync(mended, "");
    await page.getByRole("button", { name: `Retry ${second}` }).press("Enter");
    await page.getByText("No dead letters").waitFor();
    expect(await focused(page)).toBe("Dead letters");
    await stack.quiet();
    expect((await stack.call("deadLetters")).total).toBe(0);
  });

  test("it asks nothing while it is hidden, and catches up when it is shown", async () => {
    const page = await open("", { prepare: (each) => each.clock.install() });
    await page.getByText("No memories yet").waitFor();
    // A headless browser's pages are always visible.
    const become = (state) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "visibilityState", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
      }, state);
    await become("hidden");
    await stack.record("Recorded unseen.", stack.table());
    const asked = [];
    page.on("request", (request) => asked.push(request.url()));
    await page.clock.runFor(60_000);
    expect(asked).toEqual([]);
    await become("visible");
    await page.getByText("Recorded unseen.").waitFor();
  });

  test("a chosen theme overrides the system's, and is remembered", async () => {
    const page = await open("", { colorScheme: "light" });
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.getByRole("combobox", { name: "Theme" }).selectOption("Dark");
    await page.reload();
    expect(await background()).not.toBe(light);
  });

  test("it keeps what it had while the daemon is away, and sees it come back in shadow mode", async () => {
    const page = await open();
    await page.getByText("Recorded unseen.").waitFor();
    await stack.daemon.stop();
    await page.getByRole("status").getByText("Vigil is not answering").waitFor();
    expect(await page.getByText("Recorded unseen.").count()).toBe(1);
    await expectAccessible(page, "offline");

    const http = { token: TOKEN, port: Number(new URL(stack.daemon.url).port) };
    const settings = { datahub: { server: stack.gms.url }, postgres: { url: stack.ledger }, http };
    stack.daemon = await spawnDaemon(settings, { args: ["--dry-run"] });
    await page.getByRole("status").getByText("Shadow mode").waitFor();
    expect(await page.getByText("not answering").count()).toBe(0);
  }, 180_000);

  test("it says why the daemon is not ready", async () => {
    const page = await open();
    await stack.gms.close();
    stack.gms = undefined;
    await page.getByRole("link", { name: "See why" }).click();
    await page.getByRole("main").getByText("Not ready").waitFor();
    expect(await page.getByRole("main").textContent()).toContain("127.0.0.1");
    await expectAccessible(page, "not-ready");
  });
});
