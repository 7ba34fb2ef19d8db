import { omit, range } from "es-toolkit";
import { entry, schema } from "../../test/support/catalog.ts";
import type { spawnDaemon } from "../../test/support/vigil.ts";
import { CHAIN, COLUMNS, tableUrn } from "./catalog.ts";
import { command } from "./commands.ts";
import { type Estate, MEMORIES_PER_TABLE, memoryUrn } from "./estate.ts";
import { drained, spread, timed } from "./timing.ts";

/** Each run, and the one that warms up, decides on a table of its own. */
const RUNS = 10;
const RETYPED = "BOOLEAN";
const WIDENED = "VARCHAR(400)";

/** The last table of a chain has nothing below it, so a change to it concerns its own memories alone. */
const tableOf = (run: number): number => run * CHAIN + CHAIN - 1;
const onWhole = (run: number): string => memoryUrn(tableOf(run) * MEMORIES_PER_TABLE);

/** Times each way of restoring and confirming memories. Gives the medians. */
export async function timeDecisions(
  estate: Estate,
  { call, config }: Awaited<ReturnType<typeof spawnDaemon>>,
): Promise<Record<string, number>> {
  const columns = { ...COLUMNS };
  const ingest = async (given: Record<string, string>): Promise<void> => {
    estate.gms.ingest(range(RUNS + 1).map((run) => entry(tableUrn(tableOf(run)), "schemaMetadata", schema(given))));
    await estate.gms.settle();
    await drained(estate);
  };
  const medians: Record<string, number> = {};
  const ways = {
    "HTTP VERB": async (verb: string, run: number) => () => call(verb, { urn: onWhole(run) }),
    "HTTP VERB, by cause": async (verb: string, run: number) => {
      const asset = tableUrn(tableOf(run));
      const { causes } = await call("causes", { asset });
      const { id, revision } = causes.find(({ examples }) => examples.includes(onWhole(run)));
      return () => call(`${verb}Cause`, { cause: id, revision, asset });
    },
    "vigil memory VERB": async (verb: string, run: number) => () =>
      command(["memory", verb, onWhole(run), "--config", config]),
  };
  // Odd columns hold text, and each decision is about a column of its own.
  let column = 6;
  for (const [name, prepare] of Object.entries(ways)) {
    for (const [verb, type] of Object.entries({ restore: RETYPED, confirm: WIDENED })) {
      columns[`col_${column++}`] = type;
      await ingest(columns);
      const decisions = await Promise.all(range(RUNS + 1).map((run) => prepare(verb, run)));
      medians[name.replace("VERB", verb)] = (await spread(RUNS, (run) => decisions[run]())).p50;
    }
  }
  await ingest(omit(columns, ["col_5"]));
  await ingest(columns);
  medians["HTTP restore what has returned, once"] = Math.round(await timed(() => call("restoreReturned", {})));
  return medians;
}
