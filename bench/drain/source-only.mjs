// Vigil's built Kafka source with the same work as the Python action, and no ledger. Arguments: CONFIG URNS ASPECTS.
import { readFileSync } from "node:fs";
import { loadConfig } from "../../dist/src/config/load.js";
import { startKafkaSource } from "../../dist/src/events/kafka.js";
import { createLogger } from "../../dist/src/log.js";

const [configFile, urnFile, aspectList] = process.argv.slice(2);
const watched = new Set(readFileSync(urnFile, "utf8").split("\n"));
const aspects = new Set(aspectList.split(","));
const due = new Set();
const intake = {
  wants: (_, aspectName) => aspects.has(aspectName),
  async accept({ changes, unreadable }) {
    if (unreadable.length > 0) throw new Error(unreadable[0].cause);
    for (const { urn } of changes) if (watched.has(urn)) due.add(urn);
  },
  async missedEvents() {},
};
process.on("SIGTERM", () => process.exit());
await startKafkaSource(loadConfig(configFile), intake, createLogger("warn"));
