// The web page's first screen and its other views, in a browser with an empty cache, at two sizes in one run.
//   npm run bench -- page [--small 1000] [--large 100000]
import { parseArgs } from "node:util";
import { median } from "es-toolkit";
import type { Browser } from "playwright-core";
import { spawnDaemon } from "../test/support/vigil.ts";
import { CHROMIUM, launch } from "../test/web/chromium.ts";
import { tableUrn } from "./support/catalog.ts";
import { startEstate } from "./support/estate.ts";

const { values } = parseArgs({
  options: { small: { type: "string", default: "1000" }, large: { type: "string", default: "100000" } },
});
const RUNS = 7;

/** Notes when the frame that first holds a memory's row has been drawn, by the page's own clock. */
const STOPWATCH = `window.drawn = new Promise((resolve) => new MutationObserver((_, observer) => {
  if (!document.querySelector(".row")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
}).observe(document, { childList: true, subtree: true }));`;

/** The median milliseconds from navigating to seeing rows. */
async function load(browser: Browser, url: string): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < RUNS; run++) {
    const page = await browser.newPage();
    await page.addInitScript(STOPWATCH);
    await page.goto(url);
    times.push(await page.evaluate("window.drawn"));
    await page.close();
  }
  return Math.round(median(times));
}

if (!CHROMIUM) throw new Error("this benchmark needs `chromium` on PATH");
const columns: Record<string, number>[] = [];
for (const memories of [Number(values.small), Number(values.large)]) {
  const estate = await startEstate({ memories });
  await estate.holdSweep(true);
  const [daemon, browser] = await Promise.all([spawnDaemon(estate.settings), launch()]);
  const views = {
    "first screen": "",
    "search for the commonest word": "#/memories?q=table",
    "one table's memories": `#/memories?asset=${encodeURIComponent(tableUrn(1))}`,
    "last page": `#/memories?page=${Math.ceil(memories / 25)}`,
  };
  const times: Record<string, number> = {};
  for (const [view, hash] of Object.entries(views)) times[view] = await load(browser, `${daemon.url}/${hash}`);
  console.log(`${memories} memories, in ms:`, times);
  columns.push(times);
  await Promise.all([browser.close(), daemon.stop()]);
  await estate.close();
}
const [small = {}, large = {}] = columns;
const ratios = Object.entries(large).map(([view, ms]) => [view, +(ms / (small[view] as number)).toFixed(2)]);
console.log("Large against small:", Object.fromEntries(ratios));
