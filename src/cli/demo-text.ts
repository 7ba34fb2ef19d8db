import { isEqual, median, pick } from "es-toolkit";
import { plural } from "../base/text.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Marks } from "../demo/fare-story.ts";
import type { ShownDocument, ShownTable } from "../demo/shown.ts";
import { MAPE_LIMIT } from "../demo/stage.ts";
import type { Act } from "../demo/stories.ts";
import type { Diagnosis } from "../diagnosis/diagnosis.ts";
import { renderDiagnosis } from "./diagnosis-text.ts";
import { table } from "./print.ts";
import { replayed } from "./replay-text.ts";

const BARS = "▁▂▃▄▅▆▇█";

const indented = (text: string): string => text.replace(/^(?=.)/gm, "   ");
const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
const names = (urns: string[]): string => urns.map(nameOf).join(", ");

function sparkline(values: number[]): string {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return values.map((value) => BARS[Math.round(((value - low) / (high - low)) * (BARS.length - 1))]).join("");
}

function fateOf({ before, after }: { before: ShownDocument; after: ShownDocument }): string {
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
    return `${type} ${result}${evidence.threshold_hours ? `: ${hours}` : ""}`;
  });
  const facts = Object.entries({ tag: tags, note: notes, incident: incidents, guard: runs });
  return [`on ${nameOf(urn)}`, ...facts.map(([kind, all]) => `  ${kind.padEnd(10)}${all.join("; ") || "none"}`)];
}

function inDataHub({ report, tables }: Marks): string {
  const marked = tables.flatMap(linesOf);
  const lines = [
    "on the model",
    `  report    ${report.title}${report.published ? "" : " (unpublished)"}`,
    ...(marked.length > 0 ? marked : ["on its tables: nothing"]),
  ];
  return `DataHub now shows\n${indented(lines.join("\n"))}`;
}

function paragraphsOf(act: Act): string[] {
  switch (act.act) {
    case "recorded": {
      const rows = act.memories.map(({ title = "", status = "", dependsOn }) => [title, status, names(dependsOn)]);
      return [
        "1. MEMORIES",
        `An agent saves ${rows.length} conclusions in DataHub, each with what it rests on.`,
        indented(table(["MEMORY", "STATUS", "RESTS ON"], rows)),
      ];
    }
    case "changed": {
      const rows = act.memories.map((one) => [one.before.title ?? "", one.after.status ?? "", fateOf(one)]);
      return [
        `The catalog changes, and nobody tells Vigil:\n${indented(act.changes.map((one) => `- ${one}`).join("\n"))}`,
        `DataHub now shows\n${indented(table(["MEMORY", "STATUS", "WHAT HAPPENED"], rows))}`,
        [
          `The agent asks "${act.question}"`,
          ...act.recalled.memories.map(({ title }) => indented(`recalled: ${title}`)),
          ...act.recalled.withheld.map(({ reason }) => indented(`withheld: ${reason}`)),
        ].join("\n"),
      ];
    }
    case "loaded": {
      const values = act.errors.map(({ value }) => value);
      return [
        "2. A MODEL",
        `${nameOf(act.model)} quotes taxi fares at the latest rate per mile in a mart, and fares drift. Over ${act.trips.toLocaleString("en-US")} trips
its daily error (MAPE) is usually ${percent(median(values))}. Above ${percent(MAPE_LIMIT)} is an alarm. Vigil is sent these figures and nothing else.`,
        indented(`${act.errors[0]?.asOf} ${sparkline(values)} ${act.errors.at(-1)?.asOf}`),
      ];
    }
    case "alarm": {
      const { asOf, trigger } = act.diagnosis;
      return [
        `ALARM on ${asOf}: the error is ${percent(trigger.value ?? Number.NaN)}. Vigil walks the lineage and probes ${plural(act.tables.length, "table")}.`,
        indented(renderDiagnosis(act.diagnosis as unknown as Diagnosis)),
        inDataHub(act),
      ];
    }
    case "replayed":
      return ["Would a guard on the table have known sooner? Vigil replays the week.", indented(replayed(act.replay))];
    case "backfilled":
      return ["The missing days are backfilled. Again nobody tells Vigil, and its guard notices.", inDataHub(act)];
  }
}

export const narrate = (act: Act): string => paragraphsOf(act).join("\n\n");

/** The answer of `vigil demo --json`. */
export function outcomesOf(acts: Act[]): object {
  const verdict = ["verdict", "culpritUrn", "failureClass", "lagDays", "symptoms", "asOf", "trigger"] as const;
  return {
    memories: acts.flatMap((act) =>
      act.act === "changed"
        ? act.memories.map((one) => ({
            ...pick(one.after, ["urn", "status", "reason", "escalateTo"]),
            title: one.before.title,
            outcome: fateOf(one),
          }))
        : [],
    ),
    diagnoses: acts.flatMap((act) => (act.act === "alarm" ? pick(act.diagnosis, verdict) : [])),
    leads: acts.flatMap((act) => (act.act === "replayed" ? act.replay.leads : [])),
    recovery: acts.flatMap((act) => (act.act === "backfilled" ? pick(act, ["report", "tables"]) : []))[0],
  };
}
