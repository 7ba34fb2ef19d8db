import type { Answer } from "../api/endpoints.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Imported } from "../memory/api.ts";
import { expectationOf } from "../memory/rules/reasons.ts";
import { minute, shorten, table } from "./print.ts";

type Shown = Partial<Pick<Answer<"amend">, "expiresAt" | "check">>;

/** Names and values, with null for those that do not apply. */
function checkFacts({ expiresAt, check }: Shown): [string, string | null][] {
  const date: [string, string | null] = ["Expires", expiresAt ? `${minute(expiresAt)} UTC` : null];
  if (!check) return [date];
  const { definition, lastRun, nextRunAt } = check;
  const why = lastRun?.why ? `: ${lastRun.why}` : "";
  return [
    date,
    ["Check", definition?.sql ?? "(withheld: explain --reveal shows it)"],
    ["Expects", definition && expectationOf(definition)],
    ["Last run", lastRun ? `${lastRun.outcome}, ${minute(lastRun.at)} UTC${why}` : "none yet"],
    ["Next run", nextRunAt && `${minute(nextRunAt)} UTC`],
  ];
}

const names = (urns: string[]): string => urns.map(nameOf).join(", ");
const indented = (lines: (string | null)[]): string =>
  lines
    .filter((line) => line)
    .join("\n")
    .replaceAll("\n", "\n  ");

export function saved({ urn, status, reason, dependsOn, ...more }: Answer<"confirm">): string {
  const checks = checkFacts(more).map(([name, value]) => value && `${name}: ${value}`);
  return indented([
    `${status}  ${urn}`,
    `Depends on: ${names(dependsOn)}`,
    ...checks,
    status === "VALID" ? null : reason,
  ]);
}

const counted = (count: number): string => `${count} ${count === 1 ? "memory" : "memories"}`;

export function recorded(answer: Answer<"record">): string {
  const related = answer.related.map(({ status, title, text, urn }) =>
    indented([`${status}  ${title}`, shorten(text, 200), urn]),
  );
  return [
    indented([
      saved(answer).replaceAll("\n  ", "\n"),
      answer.rederived ? "It now rests on the catalog as it is." : null,
      ...answer.warnings,
    ]),
    ...(related.length > 0 ? ["It may repeat or contradict these. Correct one with --supersedes.", ...related] : []),
  ].join("\n\n");
}

export function recalled({ warning, memories, withheld }: Answer<"recall">): string {
  const blocks = [
    ...memories.map((memory) =>
      indented([
        `${memory.status}  ${memory.title}`,
        memory.text,
        memory.warning,
        `Depends on: ${names(memory.dependsOn)}`,
        memory.urn,
      ]),
    ),
    ...withheld.map(({ urn, reason, rederiveFrom }) =>
      indented([`WITHHELD  ${urn}`, reason, `Derive it again from: ${names(rederiveFrom)}`]),
    ),
  ];
  return [...(warning ? [warning] : []), ...(blocks.length > 0 ? blocks : ["No memory matches."])].join("\n\n");
}

export function listed({ total, counts, warning, memories }: Answer<"list">): string {
  const rows = memories.map((memory) => [
    memory.waiting ? `${memory.status} (waiting)` : memory.status,
    shorten(memory.title ?? `(${memory.status === "EXPIRED" ? "withdrawn" : memory.document})`, 40),
    shorten(names(memory.dependsOn), 40),
    memory.urn,
  ]);
  const summary = `${memories.length} of ${total} shown. ${counts.VALID} valid, ${counts.SUSPECT} suspect, ${counts.EXPIRED} expired${counts.UNPUBLISHED ? `, ${counts.UNPUBLISHED} unpublished` : ""}.${warning ? `\n${warning}` : ""}`;
  return rows.length > 0 ? `${table(["STATUS", "TITLE", "DEPENDS ON", "URN"], rows)}\n\n${summary}` : summary;
}

export function explained(memory: Answer<"explain">): string {
  const facts: [string, string | null][] = [
    ["Memory", memory.urn],
    ["Status", `${memory.status} since ${minute(memory.statusAt)} UTC, score ${memory.score}`],
    ["Waiting", memory.waiting ?? null],
    ["Revision", memory.revision],
    ["Title", memory.title],
    ["Text", memory.text ?? "(withheld: --reveal shows it)"],
    ["Document", memory.document === "published" ? null : memory.document],
    ["Depends on", memory.dependsOn.join("\n")],
    ...checkFacts(memory),
    ["Origin", `${memory.origin}, ${minute(memory.recordedAt)} UTC, ${nameOf(memory.recordedBy)}`],
    ["Escalates to", names(memory.escalateTo)],
    ["Supersedes", memory.supersedes],
    ["Superseded by", memory.supersededBy],
    [
      "Watching",
      `${memory.watching.length} ${memory.watching.length === 1 ? "entity" : "entities"}, last checked ${minute(memory.checkedAt)} UTC`,
    ],
  ];
  const why = memory.findings.length > 0 ? memory.findings.map(({ description }) => description) : [memory.reason];
  const history = memory.history.map(({ at, action, by, status, findings, reason }) => [
    minute(at),
    status,
    by ? `${action} by ${nameOf(by)}` : action,
    findings.length > 0 ? shorten(reason, 80) : "",
  ]);
  return [
    table(
      [],
      facts.flatMap(([name, value]) => (value ? [[name, value]] : [])),
    ),
    indented(["Why", ...why]),
    table(["WHEN (UTC)", "STATUS", "WHAT", "CAUSE"], history),
  ].join("\n\n");
}

export function validated({ applied, checked, changed, changes }: Answer<"validate">): string {
  const summary = `Checked ${checked}; ${changed} ${applied ? "changed" : "would change"}.${!applied && changed > 0 ? " Add --apply to save that." : ""}`;
  return [...changes.map(({ urn, from, to, reason }) => indented([`${from} -> ${to}  ${urn}`, reason])), summary].join(
    "\n",
  );
}

export function restored({ restored }: Answer<"restoreReturned">): string {
  return [...restored.map(saved), `Restored ${restored.length}.`].join("\n");
}

export function causes({ total, causes }: Answer<"causes">): string {
  const blocks = causes.map(({ id, revision, status, changes, memories }) =>
    indented([
      `${status}  ${counted(memories)}`,
      ...changes,
      `See them:  vigil memory list --cause ${id}`,
      `Vouch:     vigil memory ${status === "SUSPECT" ? "confirm" : "restore"} --cause ${id} --revision ${revision}`,
    ]),
  );
  if (total === 0) return "No memory is waiting for a decision.";
  return [...blocks, `${causes.length} of ${total} shown. Give those commands the same filters as this one.`].join(
    "\n\n",
  );
}

export function decided({ decided, skipped }: Answer<"confirmCause">): string {
  return [
    ...decided.map(saved),
    ...skipped.map(({ urn, reason }) => indented([`SKIPPED  ${urn}`, reason])),
    `Vouched for ${counted(decided.length)}; skipped ${skipped.length}.`,
  ].join("\n");
}

export function imported({ imported, existing, skipped }: Imported): string {
  return [
    ...skipped.map(({ line, urn, reason }) => `Skipped line ${line}, ${urn}: ${reason}.`),
    `Imported ${counted(imported)}; ${existing} here already; skipped ${skipped.length}.`,
  ].join("\n");
}

export function forgotten({ urn }: Answer<"forget">): string {
  return `Forgot ${urn}.`;
}
