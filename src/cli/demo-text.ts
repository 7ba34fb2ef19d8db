import { isEqual, median, pick } from "es-toolkit";
import { plural } from "../base/text.ts";
import { nameOf } from "../datahub/urn.ts";
import { MAPE_LIMIT } from "../demo/environment.ts";
import type { MetricPoint } from "../demo/pipeline.ts";
import type { ShownDocument, ShownPipeline, ShownTable } from "../demo/shown.ts";
import type { DemoStep } from "../demo/stories.ts";
import type { Diagnosis } from "../diagnosis/diagnosis.ts";
import { renderDiagnosis } from "./diagnosis-text.ts";
import { table } from "./print.ts";
import { renderReplay } from "./replay-text.ts";

const BARS = "▁▂▃▄▅▆▇█";

const indented = (text: string): string => text.replace(/^(?=.)/gm, "   ");
const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
const names = (urns: string[]): string => urns.map(nameOf).join(", ");

function sparkline(points: MetricPoint[]): string {
  const values = points.map(({ value }) => value);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const bars = values.map((value) => BARS[Math.round(((value - low) / (high - low)) * (BARS.length - 1))]);
  return `${points[0]?.asOf} ${bars.join("")} ${points.at(-1)?.asOf}`;
}

const usualError = (points: MetricPoint[]): string => percent(median(points.map(({ value }) => value)));

function outcomeOf({ before, after }: { before: ShownDocument; after: ShownDocument }): string {
  if (isEqual(before, after)) return "untouched";
  const [was, is] = [before, after].map(({ escalateTo }) => names(escalateTo));
  return [
    ...after.tags.map((tag) => `tagged ${tag}`),
    ...(after.published ? [] : ["unpublished"]),
    ...(was === is ? [] : [`re-routed from ${was} to ${is}`]),
  ].join(", ");
}

function linesOf({ urn, tags, notes, incidents, guards }: ShownTable): string[] {
  if (tags.length + notes.length + incidents.length + guards.length === 0) return [];
  const runs = guards.map(({ type, result, evidence }) => {
    const hours = `${evidence.hours_since_last_load} hours since the last load, of ${evidence.threshold_hours} allowed`;
    return `${type} ${result}${type === "FRESHNESS" ? `: ${hours}` : ""}`;
  });
  const facts = Object.entries({ tag: tags, note: notes, incident: incidents, guard: runs });
  return [`on ${nameOf(urn)}`, ...facts.map(([kind, all]) => `  ${kind.padEnd(10)}${all.join("; ") || "none"}`)];
}

function inDataHub({ report, tables }: ShownPipeline): string {
  const marked = tables.flatMap(linesOf);
  const lines = [
    "on the model",
    `  report    ${report.title}${report.published ? "" : " (unpublished)"}`,
    ...(marked.length > 0 ? marked : ["on its tables: nothing"]),
  ];
  return `DataHub now shows\n${indented(lines.join("\n"))}`;
}

function paragraphsOf(step: DemoStep): string[] {
  switch (step.kind) {
    case "recorded": {
      const rows = step.memories.map(({ title = "", status = "", dependsOn }) => [title, status, names(dependsOn)]);
      return [
        "1. MEMORIES",
        `An agent saves ${rows.length} conclusions in DataHub, each with what it rests on.`,
        indented(table(["MEMORY", "STATUS", "RESTS ON"], rows)),
      ];
    }
    case "changed": {
      const rows = step.memories.map((one) => [one.before.title ?? "", one.after.status ?? "", outcomeOf(one)]);
      return [
        `The catalog changes, and nobody tells Vigil:\n${indented(step.changes.map((one) => `- ${one}`).join("\n"))}`,
        `DataHub now shows\n${indented(table(["MEMORY", "STATUS", "WHAT HAPPENED"], rows))}`,
        [
          `The agent asks "${step.question}"`,
          ...step.recalled.memories.map(({ title }) => indented(`recalled: ${title}`)),
          ...step.recalled.withheld.map(({ reason }) => indented(`withheld: ${reason}`)),
        ].join("\n"),
      ];
    }
    case "loaded":
      return [
        "2. A MODEL",
        `${nameOf(step.model)} quotes taxi fares at the latest rate per mile in a mart, and fares drift. Over ${step.trips.toLocaleString("en-US")} trips
its daily error (MAPE) is usually ${usualError(step.errors)}. Above ${percent(MAPE_LIMIT)} is an alarm. Vigil is sent these figures and nothing else.`,
        indented(sparkline(step.errors)),
      ];
    case "deployed":
      return [
        "3. A BAD DEPLOY",
        `${nameOf(step.model)} predicts a ride's duration from its distance, and its error is usually ${usualError(step.errors)}. A deploy changes
the SQL of ${nameOf(step.table)} and rebuilds it in full. Every job succeeds, and no day looks different from the others.`,
        indented(sparkline(step.errors)),
      ];
    case "alarm": {
      const { asOf, trigger } = step.diagnosis;
      return [
        `ALARM on ${asOf}: the error is ${percent(trigger.value ?? Number.NaN)}. Vigil walks the lineage and probes ${plural(step.tables.length, "table")}.`,
        indented(renderDiagnosis(step.diagnosis as unknown as Diagnosis)),
        inDataHub(step),
      ];
    }
    case "replayed":
      return [
        "Would a guard on the table have known sooner? Vigil replays the week.",
        indented(renderReplay(step.replay)),
      ];
    case "backfilled":
      return ["The missing days are backfilled. Again nobody tells Vigil, and its guard notices.", inDataHub(step)];
  }
}

export const narrate = (step: DemoStep): string => paragraphsOf(step).join("\n\n");

/** The answer of `vigil demo --json`. */
export function outcomesOf(steps: DemoStep[]): object {
  const verdict = ["verdict", "culpritUrn", "failureClass", "lagDays", "symptoms", "asOf", "trigger"] as const;
  return {
    memories: steps.flatMap((step) =>
      step.kind === "changed"
        ? step.memories.map((one) => ({
            ...pick(one.after, ["urn", "status", "reason", "escalateTo"]),
            title: one.before.title,
            outcome: outcomeOf(one),
          }))
        : [],
    ),
    diagnoses: steps.flatMap((step) =>
      step.kind === "alarm" ? { ...pick(step.diagnosis, verdict), deploy: step.diagnosis.culprit?.deploy ?? null } : [],
    ),
    leads: steps.flatMap((step) => (step.kind === "replayed" ? step.replay.leads : [])),
    recovery: steps.flatMap((step) => (step.kind === "backfilled" ? pick(step, ["report", "tables"]) : []))[0],
  };
}
