// Scores the built CLI on dbt projects over public data, with planted faults, harmless changes and untouched days.
//   npm run bench -- accuracy [--project NAME] [--part changes|healthy|guards|answers] [--only TEXT]
//                             [--days DATE,DATE] [--no-sql] [--workers 2]
//
// A trial is right when the diagnosis is not inconclusive and blames exactly the expected tables. The expected answers
// are model-labelled. Each is checked against checksums of the rows that the ML model reads, and the part `answers`
// runs that check alone.
// It needs Postgres and python3. The first run downloads the data and a few Python packages into the cache.
import { parseArgs } from "node:util";
import Table from "cli-table3";
import { range } from "es-toolkit";
import { fetchRows } from "./accuracy/download.ts";
import { OUTCOMES, type Outcome, PARTS, type Trial } from "./accuracy/parts.ts";
import { addDays, named, type Project } from "./accuracy/project.ts";
import { grocery } from "./accuracy/projects/grocery.ts";
import { heldOut } from "./accuracy/projects/held-out.ts";
import { Warehouse } from "./accuracy/warehouse.ts";

const PROJECTS = [grocery, heldOut];

function parseFlags() {
  const { values } = parseArgs({
    options: {
      project: { type: "string" },
      part: { type: "string" },
      only: { type: "string", default: "" },
      days: { type: "string" },
      "no-sql": { type: "boolean", default: false },
      workers: { type: "string", default: "2" },
    },
  });
  if (!/^[1-9]\d*$/.test(values.workers)) throw new Error("--workers takes a whole number above zero");
  const projects = values.project ? [named(PROJECTS, values.project)] : PROJECTS;
  const parts = Object.entries(PARTS).map(([name, listTrials]) => ({ name, listTrials }));
  const days = values.days?.split(",").map((day) => addDays(day, 0));
  for (const { name, span } of projects) {
    const outside = days?.find((day) => day < span.from || day > span.to);
    if (outside) throw new Error(`${outside} is outside the data of ${name}, ${span.from} to ${span.to}`);
  }
  return {
    projects,
    parts: values.part ? [named(parts, values.part)] : parts.filter(({ name }) => name !== "answers"),
    selection: { only: values.only, days, withSql: !values["no-sql"] },
    workers: Number(values.workers),
  };
}

/** Each worker has a Postgres of its own, and takes the next trial when it is free. */
async function runTrials(project: Project, trials: Trial[], workers: number): Promise<Outcome[]> {
  for (const file of Object.values(project.files)) await fetchRows(project.wheel, file);
  const waiting = trials.values();
  const outcomes: Outcome[] = [];
  async function work(): Promise<void> {
    const warehouse = await Warehouse.open(project);
    try {
      for (const trial of waiting) outcomes.push(...(await trial(warehouse)));
    } finally {
      await warehouse.close();
    }
  }
  await Promise.all(range(Math.min(workers, trials.length)).map(work));
  return outcomes;
}

async function main(): Promise<void> {
  const { projects, parts, selection, workers } = parseFlags();
  const head = ["project", "part", "score", ...OUTCOMES, "seconds"];
  const scores = new Table({ head, style: { head: [], border: [], compact: true } });
  for (const project of projects) {
    for (const { name, listTrials } of parts) {
      const trials = listTrials(project, selection);
      if (trials.length === 0) continue;
      const started = performance.now();
      const outcomes = await runTrials(project, trials, workers);
      const count = (outcome: Outcome): number => outcomes.filter((each) => each === outcome).length;
      const scored = outcomes.length - count("unsound");
      const score = `${count("right")}/${scored} (${Math.round((100 * count("right")) / (scored || 1))}%)`;
      scores.push([
        project.name,
        name,
        score,
        ...OUTCOMES.map(count),
        Math.round((performance.now() - started) / 1000),
      ]);
      if (count("error") + count("unsound") > 0) process.exitCode = 1;
    }
  }
  if (scores.length === 0) throw new Error(`No trial matches "${selection.only}"`);
  console.log(scores.toString());
}

await main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
