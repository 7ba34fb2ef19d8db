// A replica whose hand-over never ends. It prints a line when it is ready, and another when it is offered a batch.
import { setTimeout as sleep } from "node:timers/promises";
import { createLogger } from "../../src/base/log.ts";
import { parseConfig } from "../../src/config/load.ts";
import { startKafkaSource } from "../../src/events/kafka.ts";

const intake = {
  wants: () => true,
  accept: () => new Promise<void>(() => console.log("offered")),
  missedEvents: async () => {},
};
process.stdin.resume().on("end", () => process.exit());
const source = await startKafkaSource(parseConfig(JSON.parse(process.argv[2])), intake, createLogger("silent"));
while (!source.health().ready) await sleep(20);
console.log("ready");
