import type { Answer } from "../api/endpoints.ts";
import { nameOf } from "../datahub/urn.ts";
import { shorten, table } from "./print.ts";

const names = (urns: string[]): string => urns.map(nameOf).join(", ");
const minute = (iso: string): string => iso.slice(0, 16).replace("T", " ");
const indented = (lines: (string | null)[]): string =>
  lines
    .filter((line) => line)
    .join("\n")
    .replaceAll("\n", "\n  ");

export function saved({ urn, status, reason, dependsOn }: Answer<"confirm">): string {
  return indented([`${status}  ${urn}`, `Depends on: ${names(dependsOn)}`, status === "VALID" ? null : reason]);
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
    ...withheld.map(({ urn, reason, rederiveFrom, supersededBy }) =>
      indented([
        `WITHHELD  ${urn}`,
        reason,
        supersededBy ? `Superseded by: ${supersededBy}` : `Derive it again from: ${names(rederiveFrom)}`,
      ]),
    ),
  ];
  return [...(warning ? [warning] : []), ...(blocks.length > 0 ? blocks : ["No memory matches."])].join("\n\n");
}

export function listed({ total, counts, memories }: Answer<"list">): string {
  const rows = memories.map((memory) => [
    memory.status,
    shorten(memory.title ?? `(${memory.status === "EXPIRED" ? "withdrawn" : memory.document})`, 40),
    shorten(names(memory.dependsOn), 40),
    memory.urn,
  ]);
  const summary = `${memories.length} of ${total} shown. ${counts.VALID} valid, ${counts.SUSPECT} suspect, ${counts.EXPIRED} expired.`;
  return rows.length > 0 ? `${table(["STATUS", "TITLE", "DEPENDS ON", "URN"], rows)}\n\n${summary}` : summary;
}

export function explained(memory: Answer<"explain">): string {
  const facts: [string, string | null][] = [
    ["Memory", memory.urn],
    ["Status", `${memory.status} since ${minute(memory.statusAt)} UTC, score ${memory.score}`],
    ["Title", memory.title],
    ["Text", memory.text ?? "(withheld: --reveal shows it)"],
    ["Document", memory.document === "published" ? null : memory.document],
    ["Depends on", memory.dependsOn.join("\n")],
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
  const history = memory.history.map(({ at, action, by, status }) => [
    minute(at),
    status,
    by ? `${action} by ${nameOf(by)}` : action,
  ]);
  return [
    table(
      [],
      facts.flatMap(([name, value]) => (value ? [[name, value]] : [])),
    ),
    indented(["Why", ...why]),
    table(["WHEN (UTC)", "STATUS", "WHAT"], history),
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

export function forgotten({ urn }: Answer<"forget">): string {
  return `Forgot ${urn}.`;
}
