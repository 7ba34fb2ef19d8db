import { Command, InvalidArgumentError, Option } from "commander";
import { MODES, type Mode } from "../sandbox/model/modes.ts";

interface Flags {
  port: number;
  load?: string[];
  mode: Mode;
  kafka?: string[];
  token?: string;
  indexLag: number;
  latency: number;
  aspectCost: number;
  deny?: string[];
}

export function wholeNumber(max: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) > max) throw new InvalidArgumentError(`Give a whole number up to ${max}.`);
    return Number(text);
  };
}

const milliseconds = wholeNumber(3_600_000);

export const sandboxCommand = new Command("sandbox")
  .description("Serve a local stand-in for DataHub's GMS, on loopback")
  .option("--port <number>", "port to listen on; 0 picks a free one", wholeNumber(65_535), 8080)
  .option("--load <paths...>", "DataHub metadata files, or folders of them")
  .addOption(new Option("--mode <version>", "DataHub version to behave like").choices(MODES).default("1.6"))
  .option("--kafka <brokers>", "produce the change log to these comma-separated brokers", (list) => list.split(","))
  .option("--token <token>", "require this bearer token")
  .option("--index-lag <ms>", "how long a write takes to show in search and lineage", milliseconds, 200)
  .option("--latency <ms>", "delay every request", milliseconds, 0)
  .option("--aspect-cost <ms>", "delay a write for each aspect in it, one write at a time", milliseconds, 0)
  .option("--deny <privileges...>", "privileges that callers lack, such as GET_TIMELINE_PRIVILEGE")
  .action(async ({ indexLag, latency, aspectCost, ...flags }: Flags) => {
    const stopped = new Promise((resolve) => process.once("SIGTERM", resolve).once("SIGINT", resolve));
    const { startSandbox } = await import("../sandbox/server.ts");
    const sandbox = await startSandbox({
      ...flags,
      indexLagMs: indexLag,
      latencyMs: latency,
      aspectCostMs: aspectCost,
    });
    const skipped = Object.entries(sandbox.loaded.skipped).map(([name, count]) => `${name} (${count})`);
    if (skipped.length > 0) console.error(`Skipped aspects that DataHub ${flags.mode} lacks: ${skipped.join(", ")}`);
    console.log(`Sandbox for DataHub ${flags.mode} at ${sandbox.url}, with ${sandbox.loaded.aspects} aspects loaded`);
    await stopped;
    await sandbox.close();
  });
