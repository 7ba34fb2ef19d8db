import { minuteOf } from "../../base/dates.ts";
import { clip, figure, listOf } from "../../base/text.ts";
import { escapeMarkdown, MAX_TEXT_BYTES } from "../../datahub/documents.ts";
import type { Wording } from "../../datahub/intent.ts";
import { nameOf } from "../../datahub/urn.ts";
import type { Diagnosis, Fault, HopEvidence } from "../../diagnosis/diagnosis.ts";
import type { Trigger } from "../api.ts";
import { faultsOf, isoOf } from "../investigation.ts";
import { mostRelevantFirst } from "../investigation-views.ts";
import { crossedLimit } from "./reading.ts";

// Words the report, the incident and the note that a diagnosis leaves in DataHub.

const MAX_PHRASE = 500;
const MAX_TITLE = 300;
/** Code is shown up to this many characters for each item that a list may have. */
const CODE_PER_ITEM = 80;
/** Lists are cut to each of these lengths in turn, until the report fits. */
const LIST_LENGTHS = [100, 30, 10, 3, 1];

/** Puts text on one line of bounded length. */
function oneLine(text: string, length = MAX_TITLE): string {
  return clip(text.replace(/[\s\p{Cc}]+/gu, " "), length);
}

const escaped = (text: string): string => escapeMarkdown(oneLine(text, MAX_PHRASE));
const named = (urn: string): string => escaped(oneLine(nameOf(urn)));

/** A code block that its own text cannot close. */
function codeBlock(language: string, text: string): string {
  const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

/** A fault's diff and the query that shows it, where they are short enough. Both hold only SQL that the catalog has. */
function proofOf({ deploy, query }: Fault, most: number): string[] {
  const fits = (text: string | null | undefined): text is string =>
    Boolean(text) && (text as string).length <= CODE_PER_ITEM * most;
  return [
    ...(fits(deploy?.diff) ? [`The change to ${named(deploy.urn)}:`, codeBlock("diff", deploy.diff)] : []),
    ...(fits(query) ? ["To see it in the warehouse:", codeBlock("sql", query)] : []),
  ];
}

const stamp = (iso: string): string => (iso.length > 10 ? (minuteOf(iso) ?? iso) : iso);

function bullets(lines: string[], most: number): string {
  const rest = lines.length > most ? [`and ${lines.length - most} more`] : [];
  return [...lines.slice(0, most), ...rest].map((line) => `- ${line}`).join("\n");
}

function figuresOf(evidence: Fault["evidence"]): string[] {
  return Object.entries(evidence).map(([name, value]) => escaped(`${name}: ${value}`));
}

function causeOf(trigger: Trigger): string {
  const { kind, at, metric, value, limits } = trigger;
  if (kind === "guard") return `Its guard failed at ${stamp(at)}.`;
  if (kind === "request") return "Someone asked for this diagnosis.";
  const reading = value === null ? "" : ` was ${figure(value)}`;
  if (!limits || value === null)
    return `The alert on ${escaped(metric ?? "")} fired at ${stamp(at)}${reading && `, when it${reading}`}.`;
  const { side, limit } = crossedLimit(trigger);
  const source = limits.source === "rule" ? "its threshold" : "the limit from its own history";
  return `${escaped(metric ?? "")}${reading} at ${stamp(at)}, ${side} ${source}, ${figure(limit ?? 0)}.`;
}

function hopTable(all: HopEvidence[], most: number): string {
  const hops = all.filter(({ state }) => state !== "pass-through");
  const rows = mostRelevantFirst(hops)
    .slice(0, most)
    .map(({ urn, state, why }) => `| ${named(urn)} | ${state} | ${escaped(why)} |`);
  const rest = hops.length > most ? `\n\n${hops.length - most} more hops are not shown.` : "";
  return `| Hop | State | Evidence |\n| --- | --- | --- |\n${rows.join("\n")}${rest}`;
}

function textOf(diagnosis: Diagnosis, trigger: Trigger, now: number, most: number): string {
  const { summary, asOf, confidence, culprit, otherFaults, evidence, changes, chain } = diagnosis;
  const section = (heading: string, lines: string[]): string[] =>
    lines.length > 0 ? [`## ${heading}`, bullets(lines, most)] : [];
  const inState = (state: HopEvidence["state"]): HopEvidence[] => evidence.filter((hop) => hop.state === state);
  const passThrough = new Set(inState("pass-through").map(({ urn }) => urn));
  const examined = [diagnosis.subjectUrn, ...(diagnosis.serving ?? []).map(({ urn }) => urn)];
  const links = chain
    .filter((urn) => examined.includes(urn) || !passThrough.has(urn))
    .toReversed()
    .map(named);
  const shown = links.length > 2 * most ? [...links.slice(0, most), "…", ...links.slice(-most)] : links;
  return [
    `**${escaped(summary)}**`,
    `${causeOf(trigger)} Vigil diagnosed ${named(diagnosis.subjectUrn)} on ${stamp(isoOf(now))}, as of ${stamp(asOf)}, with confidence ${confidence}.`,
    ...(links.length > 1 ? ["## Causal chain", shown.join(" → ")] : []),
    ...(culprit
      ? section(`Root cause: ${named(culprit.urn)}`, [
          escaped(`${culprit.failureClass}: it ${culprit.description}`),
          `Owner: ${culprit.owners?.length ? listOf(culprit.owners.map(named), most) : "none in DataHub"}`,
          ...figuresOf(culprit.evidence),
        ]).concat(proofOf(culprit, most))
      : []),
    ...section(
      "Other faults",
      otherFaults.map(
        ({ urn, description, owners = [] }) =>
          `${named(urn)} ${escaped(description)}${owners.length > 0 ? `. Owner: ${listOf(owners.map(named))}` : ""}`,
      ),
    ),
    ...otherFaults.slice(0, most / 10).flatMap((fault) => proofOf(fault, most / 2)),
    ...section(
      "Symptoms",
      inState("symptom").map(({ urn, why }) => `${named(urn)} ${escaped(why)}`),
    ),
    ...section(
      "Changes in the data",
      changes.map(({ urn, description }) => `${named(urn)}: ${escaped(description)}`),
    ),
    ...section(
      "Not probed",
      inState("unprobed").map(
        ({ urn, why, configure }) =>
          `${named(urn)}: ${escaped(why)}${configure ? `. To fix: ${escaped(configure)}` : ""}`,
      ),
    ),
    ...section(
      "Noticed, but not the cause",
      evidence.flatMap(({ urn, notes = [] }) => notes.map((note) => `${named(urn)} ${escaped(note)}`)),
    ),
    ...section("Outside the warehouse, and not verified", diagnosis.unverified.map(named)),
    ...section("Affected features", diagnosis.affectedFeatures.map(named)),
    ...section("Deployments", diagnosis.deployments.map(named)),
    ...section(
      trigger.kind === "guard" ? "Models that it feeds" : "Other models that the culprit feeds",
      diagnosis.otherModels.map(named),
    ),
    ...section(
      "Dashboards and charts that it feeds",
      (diagnosis.dashboards ?? []).map(({ title }) => escaped(title)),
    ),
    "## Evidence by hop",
    hopTable(evidence, most),
    "## What to do next",
    [
      escaped(diagnosis.nextStep ?? ""),
      ...(culprit ? [`Vigil withdraws this report when ${named(culprit.urn)} recovers.`] : []),
    ].join(" "),
  ].join("\n\n");
}

/** The diagnosis as a dated Markdown document that DataHub can index. */
export function reportOf(diagnosis: Diagnosis, trigger: Trigger, now: number): Wording {
  const [fault] = faultsOf(diagnosis);
  const finding = fault
    ? `pipeline failure in ${nameOf(fault.urn)} (${fault.failureClass})`
    : { real_world_anomaly: "real-world anomaly, pipeline cleared" }[diagnosis.verdict as string];
  const title = `${diagnosis.asOf.slice(0, 10)}: diagnosis of ${nameOf(diagnosis.subjectUrn)}: ${finding ?? "inconclusive"}`;
  let text = "";
  for (const most of LIST_LENGTHS) {
    text = textOf(diagnosis, trigger, now, most);
    if (Buffer.byteLength(text) <= MAX_TEXT_BYTES) break;
  }
  return { title: oneLine(title), text };
}

/** What the incident and the note on a culprit say. It is the same whichever model led to it. */
export function incidentWording(
  fault: Fault,
  models: string[],
  asOf: string,
  now: number,
): { summary: string; text: string } {
  const { urn, description, evidence, unverifiedInputs } = fault;
  const namesOf = (urns: string[]): string => listOf(urns.map(named), 10);
  const text = [
    `On ${stamp(isoOf(now))} Vigil found that, as of ${stamp(asOf)}, ${named(urn)} ${escaped(description)}.`,
    unverifiedInputs.length > 0
      ? `The cause may be further upstream: ${namesOf(unverifiedInputs)} could not be probed.`
      : "No upstream table explains this.",
    ...(models.length > 0 ? [`It feeds ${namesOf(models)}.`] : []),
    bullets(figuresOf(evidence), 10),
    ...proofOf(fault, 30),
    "Vigil resolves this incident automatically when the table recovers.",
  ];
  return { summary: oneLine(`${nameOf(urn)} ${description}`), text: text.join("\n\n") };
}
