import { countBy, groupBy, uniq } from "es-toolkit";
import { DAY_MS } from "../base/dates.ts";
import { digest } from "../base/digest.ts";
import { documentAspects, escapeMarkdown } from "../datahub/documents.ts";
import { pageOf } from "../datahub/pages.ts";
import { entityOf, nameAmong, nameOf } from "../datahub/urn.ts";
import type { OutboxEntry } from "../outbox/outbox.ts";
import { type Memory, memoryStatus } from "./model.ts";
import type { Finding } from "./rules/finding.ts";
import { dated, describe } from "./rules/reasons.ts";
import { bullets, clipped } from "./write-back.ts";

// The documents that record changes of status. Each costs GMS five aspects, so memories share one where they can.

export const AUDIT_PREFIX = "urn:li:document:vigil-audit-";

const CAUSES_FOR_EACH_MEMORY = 5;
/** Causes, assets and owners are each listed up to this many. */
const LISTED = 20;

/** One memory's change of status. */
export interface Transition {
  before: Memory;
  after: Memory;
  /** What a person did, if one did. */
  how: string | null;
}

/** The outbox entry of an audit document, whose key is its URN, and the memories that it covers. */
export interface Audit {
  entry: OutboxEntry;
  memories: string[];
}

/** Links to assets in Markdown. The paths have no host, so they hold wherever DataHub's UI is served. */
export function assetLinks(urns: string[]): string {
  const pathOf = (urn: string): string => pageOf("", urn).replaceAll("(", "%28").replaceAll(")", "%29");
  const links = uniq(urns.map(entityOf)).map(
    (urn, _, all) => `[${escapeMarkdown(nameAmong(urn, all))}](${pathOf(urn)})`,
  );
  return `Assets: ${links.join(", ")}.`;
}

/**
 * Names the write to the catalog that a finding comes from. One that DataHub did not stamp is dated by each job that
 * notices it, so only its day can name it.
 */
export function catalogChangeOf({ urn, actor, time }: Finding): [urn: string, time: number] {
  return [urn, actor ? time : Math.floor(time / DAY_MS)];
}

function causesOf({ before, after }: Transition): Finding[] {
  return (after.findings.length > 0 ? after : before).findings.slice(0, CAUSES_FOR_EACH_MEMORY);
}

function abridged(items: string[]): string[] {
  return items.length > LISTED ? [...items.slice(0, LISTED), `and ${items.length - LISTED} more`] : items;
}

/** The distinct causes. One that concerns only some of the memories says how many. */
function causeLines(transitions: Transition[]): string[] {
  const counts = countBy(
    transitions.flatMap((transition) => uniq(causesOf(transition).map(describe))),
    (line) => line,
  );
  return Object.entries(counts).map(([line, count]) =>
    count === transitions.length ? line : `${line} This concerns ${count} of them.`,
  );
}

/**
 * It names memories by URN alone, because even a title is part of the claim. It links to assets in its text only: a
 * related asset lists it among its documents, where audits would crowd out memories.
 */
function auditOf(transitions: Transition[], actor: string): Audit {
  const { before, after, how } = transitions[0] as Transition;
  const [was, is, isAlone] = [memoryStatus(before), memoryStatus(after), transitions.length === 1];
  const memories = transitions.map((transition) => transition.after);
  const urn = AUDIT_PREFIX + digest(memories.flatMap((one) => [one.urn, one.recordedAt, one.transitions]));
  const subject = isAlone ? `the memory ${escapeMarkdown(after.urn)}` : `the ${memories.length} related memories`;
  const assets = transitions.flatMap(causesOf).flatMap((finding) => [finding.urn, finding.dependency].map(entityOf));
  const owners = uniq(memories.flatMap(({ escalateTo }) => escalateTo)).map(nameOf);
  const paragraphs = [
    `On ${dated(after.statusAt)}, ${subject} went from ${was} to ${is}.`,
    ...(how ? [escapeMarkdown(isAlone ? how : `For each memory: ${how}`)] : []),
    is === "VALID" ? `What had stood against ${isAlone ? "it" : "them"}:` : "Cause:",
    bullets(abridged(causeLines(transitions))),
    assetLinks(uniq(assets).slice(0, LISTED)),
    escapeMarkdown(`Escalates to: ${abridged(owners).join(", ")}.`),
  ];
  const related = memories.map((memory) => memory.urn);
  const initial = documentAspects({
    title: `${dated(after.statusAt).slice(0, 10)}: ${isAlone ? "a memory" : `${memories.length} memories`} went from ${was} to ${is}`,
    text: clipped(paragraphs.join("\n\n")),
    subtype: "Audit",
    related,
    actor,
    time: after.statusAt,
    searchable: false,
  });
  return { entry: { key: urn, kept: false, intents: [{ urn, create: "once", initial }] }, memories: related };
}

/** One audit for each set of memories that went from one status to another in the same way, for the same change. */
export function auditsOf(transitions: Transition[], actor: string): Audit[] {
  const groups = groupBy(transitions, (transition) => {
    const { before, after, how } = transition;
    const [cause] = causesOf(transition);
    return digest([memoryStatus(before), memoryStatus(after), how, cause && catalogChangeOf(cause)]);
  });
  return Object.values(groups).map((group) => auditOf(group, actor));
}
