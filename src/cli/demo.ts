import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import type { DemoStep } from "../demo/stories.ts";
import { wholeNumber } from "./sandbox.ts";

export const demoCommand = new Command("demo")
  .description("Watch Vigil at work on generated data, with no DataHub and nothing to configure")
  .option("--json", "print only the outcomes, as JSON")
  .option(
    "--port <number>",
    "serve the page on this port, or with 0 on a free one, and keep running even without a terminal",
    wholeNumber(65_535),
  )
  .action(async ({ json, port }: { json?: boolean; port?: number }) => {
    const folder = mkdtempSync(join(tmpdir(), "vigil-demo-"));
    let finished = false;
    // Everything runs in this process and nothing is worth keeping, so there is nothing to shut down.
    process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
      process.once(signal, () => process.exit(finished ? 0 : 128 + constants.signals[signal]));
    process.stdout.on("error", () => process.exit(0));
    const say = (text: string): Promise<unknown> => new Promise((done) => process.stdout.write(`${text}\n`, done));

    if (!json) await say("Starting Vigil's daemon beside a stand-in for DataHub, in a temporary folder.");
    const [{ startDemo }, { stories }, { narrate, outcomesOf }] = await Promise.all([
      import("../demo/demo.ts"),
      import("../demo/stories.ts"),
      import("./demo-text.ts"),
    ]);
    const demo = await startDemo(folder, port);
    const steps: DemoStep[] = [];
    for await (const step of stories(demo)) {
      steps.push(step);
      if (!json) await say(`\n${narrate(step)}`);
    }
    finished = true;
    if (json) await say(JSON.stringify(outcomesOf(steps), null, 2));
    if (json || (port === undefined && !process.stdout.isTTY)) process.exit(0);
    await say(`\nSee all of it at ${demo.url}\nCtrl-C stops the demo and removes its data.`);
  });
