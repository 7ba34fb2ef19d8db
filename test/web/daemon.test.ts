import { describe, expect, test } from "vitest";
import { expectAccessible, hasChromium, shows } from "./browser.ts";
import { useMemories } from "./memory-rig.ts";

const TOKEN = "a-token-that-is-long-enough-to-be-one";
const AGENT_TOKEN = "another-token-that-is-only-for-agents";

describe.skipIf(!hasChromium)("the daemon on the page", () => {
  const { stack, open: openWith } = useMemories({ settings: { http: { token: TOKEN, agent_token: AGENT_TOKEN } } });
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
    await page.getByText("No dead letters").waitFor();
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
    await page.getByText("No dead letters").waitFor();
  });

  test.each([
    ["a wrong password", "a-guess"],
    ["the agent token", AGENT_TOKEN],
  ])("giving up on the prompt after %s says how to sign in", async (_, password) => {
    const page = await open("#/health", { httpCredentials: { username: "anyone", password } });
    await page.getByRole("heading", { name: "Sign in to Vigil" }).waitFor();
    expect(await page.getByRole("main").textContent()).toContain("any user name, and Vigil's token as the password");
    await expectAccessible(page, "sign-in");
  });

  test("a page whose token is no longer taken says how to sign in, and raises no prompt", async () => {
    const page = await open();
    await page.getByText("No memories yet").waitFor();
    const challenges = new Set();
    // The browser's token is dropped on the way, as if it had been changed.
    await page.route("**/api/**", async (route) => {
      const answer = await fetch(route.request().url(), {
        headers: { ...route.request().headers(), authorization: "" },
      });
      challenges.add(answer.headers.get("www-authenticate"));
      await route.fulfill({ status: answer.status, json: await answer.json() });
    });
    await page.getByRole("status").getByText("You are not signed in").waitFor();
    await page.getByText("Reload this page, then give any user name").waitFor();
    expect([await page.getByText("not answering").count(), [...challenges]]).toEqual([0, [null]]);
    await expectAccessible(page, "signed-out");
    await page.unrouteAll({ behavior: "wait" });
    await page.getByText("Live", { exact: true }).waitFor();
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
    await shows(async () => (await background()) === light, false);
    await page.reload();
    expect(await background()).not.toBe(light);
  });
});
