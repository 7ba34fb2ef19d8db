import { InvalidArgumentError, program } from "commander";
import { countBy, range } from "es-toolkit";
import { table } from "../../src/cli/print.ts";
import { startKafka } from "../support/services/kafka.ts";
import { startPostgres } from "../support/services/postgres.ts";
import { startRedis } from "../support/services/redis.ts";
import { FAULT_NAMES, planFaults } from "./faults.ts";
import { copyOfBuild, MUTANTS } from "./mutants.ts";
import { outageOf } from "./outage.ts";
import { randomFor } from "./random.ts";
import { runSeed } from "./run.ts";

function count(text) {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

function seedRange(text) {
  const [first, last = first] = text.split("-").map(count);
  if (last < first) throw new InvalidArgumentError("Give the lower seed first.");
  return range(first, last + 1);
}

const someOf = (names) => (text) => {
  const chosen = { all: names, none: [] }[text] ?? text.split(",");
  if (chosen.some((name) => !names.includes(name)))
    throw new InvalidArgumentError(`Use all, none, or some of ${names}.`);
  return chosen;
};

const flags = program
  .name("npm run chaos --")
  .description("Runs two replicas of the built daemon under faults, and checks what DataHub was left with.")
  .option("--seeds <range>", "a seed, or a range such as 1-20", seedRange, [1])
  .option("--tables <number>", "tables, each with three memories", count, 30)
  .option("--changes <number>", "catalog changes", count, 300)
  .option("--seconds <number>", "length of the stream", count, 25)
  .option("--faults <names>", "all, none, or a list (default: chosen by the seed)", someOf(FAULT_NAMES))
  .option("--outage", "no fault but GMS being down for the whole stream")
  .option("--mutants <names>", "break the daemon in these ways, and expect violations", someOf(Object.keys(MUTANTS)))
  .parse()
  .opts();

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
const [kafka, redis, postgres] = await Promise.all([startKafka(), startRedis(), startPostgres()]);
const injected = [];
let [runs, failures] = [0, 0];

for (const name of flags.mutants ?? [undefined]) {
  const mutant = MUTANTS[name];
  const main = copyOfBuild(mutant);
  for (const seed of flags.seeds) {
    const started = Date.now();
    const planned = planFaults(randomFor(seed, 2), flags.faults ?? mutant?.faults);
    const faults = flags.outage
      ? [outageOf(flags.seconds)]
      : planned.map((one) => ({ ...one, at: mutant?.at ?? one.at }));
    const options = { ...flags, seed, main, faults, violationsExpected: Boolean(mutant) };
    const { violations, remarks, ...run } = await runSeed({ kafka, redis, postgres }, options);
    const broken = countBy(violations, (violation) => violation.split(":")[0]);
    const passed = mutant ? mutant.caughtBy in broken : violations.length === 0;
    const outcome = mutant ? `${name} ${passed ? "caught" : "NOT CAUGHT"} ${JSON.stringify(broken)}` : null;
    const size = `${run.memories} memories, ${run.changes} changes, ${run.audits} audits, ${run.injected.length} faults`;
    const seconds = Math.round((Date.now() - started) / 1000);
    console.log(`seed ${seed}: ${size}, ${seconds} s: ${outcome ?? `${violations.length} violations`}`);
    for (const line of [...violations.slice(0, mutant ? 3 : 30), ...remarks]) console.log(`  ${line}`);
    injected.push(...run.injected);
    runs++;
    if (!passed) failures++;
  }
}

const tally = Object.entries(countBy(injected, String)).sort();
if (tally.length > 0)
  console.log(
    `\n${table(
      ["FAULT", "TIMES"],
      tally.map((row) => row.map(String)),
    )}`,
  );
console.log(`\n${runs} runs, ${injected.length} faults, ${failures} runs failed`);
await Promise.all([kafka.stop(), redis.stop(), postgres.stop()]);
process.exit(failures > 0 ? 1 : 0);
