// Runs the demo, and saves the page's diagnosis of its bad deploy as the README's picture. It needs Chromium and a build.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { daemonClient } from "../src/server/client.ts";
import { VIGIL } from "../test/support/vigil.ts";
import { launch } from "../test/web/chromium.ts";

const [path = "docs/images/diagnosis.png"] = process.argv.slice(2);

const demo = spawn(process.execPath, [VIGIL, "demo", "--port", "0"], { stdio: ["ignore", "pipe", "inherit"] });
const closed = once(demo, "close");

async function addressOfDemo(): Promise<string> {
  for await (const line of createInterface(demo.stdout)) {
    const [url] = /http:\/\/127\S+/.exec(line) ?? [];
    if (url) return url;
  }
  throw new Error("the demo stopped before it gave its address");
}

async function photograph(url: string): Promise<void> {
  const { diagnoses } = await daemonClient(url, undefined)("diagnoses", {});
  const deploy = diagnoses.find(({ failureClass }) => failureClass === "logic_change");
  if (!deploy) throw new Error("the demo has no diagnosis of a bad deploy");
  const browser = await launch();
  try {
    const page = await browser.newPage({ viewport: { width: 1340, height: 800 }, locale: "en-US", timezoneId: "UTC" });
    await page.goto(`${url}/#/diagnoses/${deploy.id}`, { waitUntil: "networkidle" });
    await page.locator("canvas").first().waitFor();
    // The picture is there to show the diff, so a page that folds it away is an error.
    await page.getByText("miles * 1.609").filter({ visible: true }).first().waitFor();
    await page.screenshot({ path, fullPage: true });
  } finally {
    await browser.close();
  }
}

try {
  await photograph(await addressOfDemo());
  console.log(`Wrote ${path}`);
} finally {
  demo.kill();
  await closed;
}
