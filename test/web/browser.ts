import { join } from "node:path";
import axe from "axe-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { available } from "../support/services/prerequisites.ts";
import { CHROMIUM, launch } from "./chromium.ts";

export const hasChromium = available(CHROMIUM, "Chromium", "install it so that `chromium` is on PATH");

/** Markup that would leave a trace if it ran. It has no comma or bracket, so that it can be part of a URN. */
export const MARKUP = `"><img src=x onerror=window.injected=1><script>window.injected=1</script>`;

/** Gives a way to open the page. A test fails if its page throws, breaks its policy or calls another site. */
export function useBrowser(daemon) {
  let browser = null;
  beforeAll(async () => {
    browser = await launch();
  });
  afterAll(() => browser?.close());
  return async (hash = "", { prepare, url = daemon().url, ...options } = {}) => {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    const page = await context.newPage();
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && problems.push(line.text()));
    page.on("request", (request) => new URL(request.url()).hostname === "127.0.0.1" || problems.push(request.url()));
    onTestFinished(async () => {
      await context.close();
      expect(problems).toEqual([]);
    });
    await prepare?.(page);
    await page.goto(`${url}/${hash}`);
    return page;
  };
}

/** Waits until what the page shows is as expected. */
export const shows = (read, expected) => expect.poll(read, { timeout: 30_000 }).toEqual(expected);

/** Keeps some requests from the daemon, as if it hung, until the function that it gives is called. */
export async function holdRequests(page, pattern) {
  let release = null;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  await page.route(pattern, (route) => released.then(() => route.continue()));
  return release;
}

export const focused = (page) => page.evaluate(() => document.activeElement.textContent);

/** Presses Tab until an element has focus, and checks that the focus can be seen. */
export async function tabTo(locator) {
  await locator.waitFor();
  for (let presses = 0; !(await locator.evaluate((element) => element === document.activeElement)); presses++) {
    expect(presses, `Tab never reached ${locator}`).toBeLessThan(80);
    await locator.page().keyboard.press("Tab");
  }
  expect(await locator.evaluate((element) => getComputedStyle(element).outlineStyle)).toBe("solid");
}

export async function expectInert(page) {
  expect(await page.locator("main :is(img, script)").count()).toBe(0);
  expect(await page.evaluate(() => window.injected)).toBeUndefined();
}

const LOOKS = [
  ["light", 1280],
  ["dark", 1280],
  ["light", 360],
];

/** No axe violation and no sideways scroll, in both themes and on a phone. SCREENSHOTS names a folder to save each in. */
export async function expectAccessible(page, name) {
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await shows(() => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), true);
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}-${width}.png`), fullPage: true });
    // Preloading would have axe fetch the stylesheet again, in a way that the page's policy forbids.
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    expect.soft(found, `${name}, ${colorScheme}, ${width} px`).toEqual([]);
  }
  await page.setViewportSize({ width: 1280, height: 800 });
}
