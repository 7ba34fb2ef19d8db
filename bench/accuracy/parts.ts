// The parts of the benchmark. Each lists its trials, and each trial prints its misses and returns its outcomes.
import { isEqual, uniq } from "es-toolkit";
import { prepareAnswerCheck } from "./answers.ts";
import type { Diagnosis, Vigil } from "./cli.ts";
import { buildScenario, tableOf, untouched, type Warehouse, withVigil } from "./harness.ts";
import { addDays, type Change, type Project } from "./project.ts";
import { HISTORY_DAYS } from "./warehouse.ts";

/** An outcome is `unsound` when the trial's expected answer failed its check. Such a trial is not scored. */
export const OUTCOMES = ["right", "wrong blame", "missed", "inconclusive", "error", "unsound"] as const;
export type Outcome = (typeof OUTCOMES)[number];
export type Trial = (warehouse: Warehouse) => Promise<Outcome[]>;

export interface Selection {
  /** Text that a change's name, an untouched day's date or a model's name must contain. */
  only: string;
  days?: string[];
  withSql: boolean;
}

/** This is not a multiple of seven, so the untouched days cover the whole week. */
const GRID_INTERVAL_DAYS = 22;
/** The replay starts once the data has this much history. */
const REPLAY_WARM_UP_DAYS = 45;

function judge({ verdict, culprit, otherFaults = [] }: Diagnosis, expected: string[]): [Outcome, string[]] {
  const blamed = uniq([...(culprit ? [culprit] : []), ...otherFaults].map(({ urn }) => tableOf(urn))).sort();
  if (verdict === "inconclusive") return ["inconclusive", blamed];
  if (isEqual(blamed, expected.toSorted())) return ["right", blamed];
  return [blamed.every((table) => expected.includes(table)) ? "missed" : "wrong blame", blamed];
}

async function diagnose(vigil: Vigil, day: string, change: Change, label: string): Promise<Outcome> {
  const list = (tables: string[]): string => tables.join(" and ") || "nothing";
  try {
    const diagnosis = await vigil.diagnose(change.model, day);
    const [outcome, blamed] = judge(diagnosis, change.culprits);
    if (outcome !== "right") {
      console.log(
        `${label}: ${outcome}; expected ${list(change.culprits)}, blamed ${list(blamed)}\n    ${diagnosis.summary}`,
      );
    }
    return outcome;
  } catch (error) {
    console.log(`${label}: error\n    ${error}`);
    return "error";
  }
}

function selectChanges(project: Project, { only, days = project.faultDays }: Selection) {
  const changes = project.changes.filter(({ name }) => name.includes(only));
  return days.flatMap((day, index) =>
    changes.map((change) => {
      const ingested = index % 2 === 0;
      const note = !ingested && change.edits.some(({ kind }) => kind === "deploy") ? " (not ingested)" : "";
      return { day, change, ingested, label: `${project.name} ${day} ${change.model}, ${change.name}${note}` };
    }),
  );
}

function changes(project: Project, selection: Selection): Trial[] {
  return selectChanges(project, selection).map(({ day, change, ingested, label }) => async (warehouse) => {
    const checkAnswer = await prepareAnswerCheck(warehouse, day, change);
    const catalog = await buildScenario(warehouse, { day, change, ingested, withSql: selection.withSql });
    const { problem } = await checkAnswer();
    if (!problem) return [await withVigil(warehouse, catalog, (vigil) => diagnose(vigil, day, change, label))];
    console.log(`${label}: not scored, because ${problem}`);
    return ["unsound"];
  });
}

/** Checks the expected answers without running Vigil, which is quicker when a change is being written. */
function answers(project: Project, selection: Selection): Trial[] {
  return selectChanges(project, selection).map(({ day, change, label }) => async (warehouse) => {
    const checkAnswer = await prepareAnswerCheck(warehouse, day, change);
    await warehouse.build(day, change);
    const { changedRows, problem } = await checkAnswer();
    console.log(`${label}: ${changedRows} rows differ${problem ? `; ${problem}` : ""}`);
    return [problem ? "unsound" : "right"];
  });
}

function healthyDays({ span, hardDays }: Project): string[] {
  const days = [...hardDays];
  for (let day = addDays(span.from, HISTORY_DAYS); day <= span.to; day = addDays(day, GRID_INTERVAL_DAYS))
    days.push(day);
  return uniq(days).sort();
}

function healthy(project: Project, { only, days = healthyDays(project), withSql }: Selection): Trial[] {
  return days.flatMap((day): Trial[] => {
    const models = project.models.filter(({ name }) => `${day} ${name}`.includes(only));
    if (models.length === 0) return [];
    const trial: Trial = async (warehouse) => {
      const catalog = await buildScenario(warehouse, { day, change: untouched(models[0].name), withSql });
      return withVigil(warehouse, catalog, async (vigil) => {
        const outcomes: Outcome[] = [];
        for (const { name } of models) {
          outcomes.push(await diagnose(vigil, day, untouched(name), `${project.name} ${day} ${name}, untouched`));
        }
        return outcomes;
      });
    };
    return [trial];
  });
}

/**
 * Replays the data's span, or the days from the first of `days` to the last. The warehouse is built once, so a table
 * with no date holds what it did on the last day.
 */
function guards(project: Project, { only, days, withSql }: Selection): Trial[] {
  const { span } = project;
  const range = days?.toSorted() ?? [addDays(span.from, REPLAY_WARM_UP_DAYS), span.to];
  const [from, to] = [range[0], range[range.length - 1]];
  const models = project.models.filter(({ name }) => name.includes(only));
  return models.map(({ name }) => async (warehouse) => {
    const catalog = await buildScenario(warehouse, { day: to, change: untouched(name), withSql, from: span.from });
    try {
      const replay = await withVigil(warehouse, catalog, (vigil) => vigil.replay(name, from, to));
      return replay.days.map(({ date, guard, tableUrn, failureClass }) => {
        if (guard === "pass") return "right";
        const cause = tableUrn ? `; ${failureClass ?? "no verdict"} in ${tableOf(tableUrn)}` : "";
        console.log(`${project.name} ${date} ${name}, guard: ${guard}${cause}`);
        return guard === "fail" ? "wrong blame" : "inconclusive";
      });
    } catch (error) {
      console.log(`${project.name} ${name}, guard: error\n    ${error}`);
      return ["error"];
    }
  });
}

export const PARTS = { changes, healthy, guards, answers };
