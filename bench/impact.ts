// `vigil impact` on a generated dbt project, from starting the command to its answer, at a small and a large size.
//   npm run bench -- impact [--models 1000,10000] [--profile FOLDER]
import { statSync } from "node:fs";
import { parseArgs } from "node:util";
import { mapValues, range, round } from "es-toolkit";
import { startSandbox } from "../src/sandbox/server.ts";
import { deployment, manifest, saved } from "../test/impact/generated.ts";
import { column, entry } from "../test/support/catalog.ts";
import { startPostgres } from "../test/support/services/postgres.ts";
import { quiet, spawnDaemon, vigil } from "../test/support/vigil.ts";
import { loadOn, profiling } from "./support/daemon-load.ts";
import { peakMegabytes } from "./support/process-usage.ts";

const { values } = parseArgs({
  options: { models: { type: "string", default: "1000,10000" }, profile: { type: "string" } },
});
const CHAIN = 5;
const COLUMNS = range(30).map((n) => `measure_${n}`);

/** Chains of five models. Every tenth model calls a macro, and each is padded as documentation and tests pad a real one. */
function project(count: number, { factor = 100, dropped = "" } = {}) {
  const models = range(count).map((n) => {
    const from = n % CHAIN === 0 ? `raw.events_${n}` : `{{ ref('model_${n - 1}') }}`;
    const items = COLUMNS.slice(1).flatMap((name) =>
      n === CHAIN - 1 && name === dropped ? [] : `coalesce(${name}, 0) as ${name}`,
    );
    const select = (first: string): string =>
      `select ${first} as measure_0, ${items.join(", ")} from ${from} where measure_1 > 0`;
    const usesMacro = n % 10 === 0;
    const compiled = select(usesMacro ? `measure_0 / ${factor}` : "measure_0");
    const sql = usesMacro ? select("{{ scaled('measure_0') }}") : compiled;
    return [`model_${n}`, { sql, compiled, columns: COLUMNS, meta: { notes: "x".repeat(17_000) } }] as const;
  });
  return { models: Object.fromEntries(models), macros: { "macro.big.scaled": `{{ name }} / ${factor}` } };
}

async function measure(count: number) {
  const { entries, tableOf } = deployment("big", project(count).models);
  const ends = range(CHAIN - 1, count, 10).map((n) => tableOf(`model_${n}`));
  const mlModels = ends.slice(0, 50).flatMap((table, n) => [
    entry(`urn:li:mlFeature:(set_${n},measure_0)`, "mlFeatureProperties", { sources: [table] }),
    entry(`urn:li:mlModel:(urn:li:dataPlatform:mlflow,m${n},PROD)`, "mlModelProperties", {
      mlFeatures: [`urn:li:mlFeature:(set_${n},measure_0)`],
    }),
  ]);
  const [gms, postgres] = await Promise.all([startSandbox({ proposals: [...entries, ...mlModels] }), startPostgres()]);
  const daemon = await spawnDaemon(
    { datahub: { server: gms.url }, postgres: { url: await postgres.freshDatabase() } },
    { nodeArgs: profiling(values.profile) },
  );
  try {
    for (const n of range(0, count, 50)) {
      const dependsOn = [
        column(tableOf(`model_${n + (n % 20 === 0 ? CHAIN - 1 : 0)}`), n % 20 === 0 ? "measure_9" : "measure_0"),
      ];
      await daemon.call("record", { title: `Lesson ${n}`, text: "A lesson.", dependsOn });
    }
    await quiet(daemon.call, 600_000);
    const branches = { unchanged: {}, "a dropped column": { dropped: "measure_9" }, "an edited macro": { factor: 10 } };
    const files = mapValues(branches, (edits) => {
      const { models, macros } = project(count, edits);
      return saved(manifest("big", models, { macros }));
    });
    const runs = [
      ...Object.keys(files).map((branch) => [branch, []] as const),
      ["a dropped column", ["--base", files.unchanged]] as const,
    ];
    const rows = [];
    for (const [branch, base] of runs) {
      let counts = {};
      const load = await loadOn(daemon, async () => {
        const { stdout, stderr } = await vigil(["impact", files[branch], "--json", "--url", daemon.url, ...base]);
        if (!stdout) throw new Error(stderr);
        counts = JSON.parse(stdout).counts;
      });
      rows.push({ branch, base: base.length > 0, ...load, ...counts });
    }
    const megabytes = Math.round(statSync(files.unchanged).size / 2 ** 20);
    console.log(
      `${count} models, in a manifest of ${megabytes} MB. The daemon's peak memory: ${peakMegabytes(daemon.child.pid as number)} MB`,
    );
    return rows;
  } finally {
    await daemon.stop();
    await Promise.all([gms.close(), postgres.stop()]);
  }
}

let smallest: { ms: number }[] | undefined;
for (const count of values.models.split(",").map(Number)) {
  const rows = await measure(count);
  smallest ??= rows;
  console.table(rows.map((row, at) => ({ ...row, ratio: round(row.ms / smallest[at].ms, 1) })));
}
