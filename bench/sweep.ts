// A full sweep, then one that finds nothing moved, on the same daemon.
//   npm run bench -- sweep [--memories 100000]
import { parseArgs } from "node:util";
import { spawnDaemon } from "../test/support/vigil.ts";
import { startEstate } from "./support/estate.ts";
import { timeSweeps } from "./support/sweeps.ts";

const { values } = parseArgs({ options: { memories: { type: "string", default: "100000" } } });
console.time("estate");
const estate = await startEstate({ memories: Number(values.memories) });
console.timeEnd("estate");
await estate.holdSweep(true);
const daemon = await spawnDaemon(estate.settings, { nodeArgs: process.env.BENCH_NODE_ARGS?.split(" ") });
await timeSweeps(estate, daemon.child.pid);
console.log(await estate.ledger.query("select count(*) from swept"));
await daemon.stop();
await estate.close();
