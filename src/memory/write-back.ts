import { digest } from "../base/digest.ts";
import { documentAspects, escapeMarkdown } from "../datahub/documents.ts";
import type { Intent, Wording } from "../datahub/intent.ts";
import { resourceIntent } from "../datahub/resources.ts";
import { entityOf, nameOf } from "../datahub/urn.ts";
import { PROPERTIES, TAGS } from "../datahub/vocabulary.ts";
import type { OutboxEntry } from "../outbox/outbox.ts";
import { isWithdrawn, type Memory, memoryStatus } from "./memory.ts";
import { scoreOf } from "./rules/finding.ts";
import { dated, describe, reasonOf } from "./rules/reasons.ts";
import type { Snapshot } from "./rules/snapshot.ts";

export const AUDIT_PREFIX = "urn:li:document:vigil-audit-";

/** What a forgotten memory leaves in its platformResource, so that a rebuild does not bring it back. */
export interface Tombstone {
  urn: string;
  forgotten: true;
}

/** Reasons quote the catalog, and must stay well inside the 32,766 bytes that DataHub can index. */
const clipped = (text: string): string => text.slice(0, 7000).replace(/\p{Cs}/gu, "");

const bullets = (lines: string[]): string => lines.map((line) => `- ${escapeMarkdown(line)}`).join("\n");

export function noticeOf(memory: Memory): Wording {
  const causes = bullets(memory.findings.slice(0, 5).map(describe));
  const sources = bullets(memory.dependsOn.slice(0, 20).map(nameOf));
  return {
    title: `Withdrawn by Vigil on ${dated(memory.statusAt).slice(0, 10)}`,
    text: clipped(
      `Vigil withdrew this memory on ${dated(memory.statusAt)}. Do not rely on what it said.\n\n${causes}\n\nDerive it again from:\n\n${sources}`,
    ),
  };
}

function wordingIn({ title, text, document }: Memory): NonNullable<Intent["claim"]> {
  return { title, text, draft: document === "unpublished" };
}

/** The record and the document go in one transaction, so the original is stored before any notice replaces it. */
export function memoryEntry(memory: Memory): OutboxEntry {
  const { urn, title, text, origin, dependsOn, supersedes } = memory;
  const status = memoryStatus(memory);
  const related = supersedes ? [...dependsOn, supersedes] : dependsOn;
  const subtype = origin === "report" ? "Diagnosis" : "Memory";
  const document: Intent = {
    urn,
    create: origin === "adopted" ? "never" : "once",
    initial: documentAspects({
      title,
      text,
      subtype,
      related,
      actor: memory.recordedBy,
      time: memory.recordedAt,
      searchable: true,
    }),
    claim: { ...wordingIn(memory), notice: isWithdrawn(memory) ? noticeOf(memory) : undefined },
    tags: { [TAGS.suspect]: status === "SUSPECT", [TAGS.expired]: status === "EXPIRED" },
    properties: {
      [PROPERTIES.status]: [status],
      [PROPERTIES.score]: [scoreOf(memory.findings)],
      [PROPERTIES.reason]: [clipped(reasonOf(memory))],
      [PROPERTIES.dependsOn]: dependsOn,
      [PROPERTIES.fingerprints]: dependsOn.map(
        (each) => `${memory.baseline[entityOf(each)]?.fingerprint ?? "none"} ${each}`,
      ),
      [PROPERTIES.validatedAt]: [new Date(memory.validatedAt).toISOString()],
      [PROPERTIES.escalateTo]: memory.escalateTo,
    },
  };
  const record = resourceIntent("memory", digest(urn), memory);
  return { key: urn, kept: true, intents: memory.document === "deleted" ? [record] : [record, document] };
}

/** Takes Vigil's marks off a document. One that Vigil wrote is also emptied and soft-deleted; an adopted one gets its text back. */
export function forgettingEntry(memory: Memory, now: number): OutboxEntry {
  const { urn } = memory;
  const ours = memory.origin !== "adopted";
  const notice = { title: "Forgotten", text: `This memory was removed on ${dated(now)}.` };
  const document: Intent = {
    urn,
    create: "never",
    claim: { ...wordingIn(memory), notice: ours ? notice : undefined },
    aspects: ours ? { status: { removed: true } } : {},
    tags: { [TAGS.suspect]: false, [TAGS.expired]: false, [TAGS.watch]: false },
    properties: Object.fromEntries(Object.values(PROPERTIES).map((property) => [property, []])),
  };
  const tombstone: Tombstone = { urn, forgotten: true };
  return { key: urn, kept: false, intents: [resourceIntent("memory", digest(urn), tombstone), document] };
}

export function snapshotEntry(fingerprint: string, snapshot: Snapshot): OutboxEntry {
  const intent = resourceIntent("snapshot", fingerprint, snapshot);
  return { key: intent.urn, kept: true, intents: [intent] };
}

export function auditUrnOf({ urn, recordedAt, transitions }: Memory): string {
  return AUDIT_PREFIX + digest([urn, recordedAt, transitions]);
}

/** The record of a change of status. It names the memory by URN alone, because even its title is part of the claim. */
export function auditEntry(before: Memory, after: Memory, how: string | null, actor: string): OutboxEntry {
  const [urn, was, is] = [auditUrnOf(after), memoryStatus(before), memoryStatus(after)];
  const causes = (after.findings.length > 0 ? after : before).findings.slice(0, 5);
  const paragraphs = [
    `On ${dated(after.statusAt)}, the memory ${escapeMarkdown(after.urn)} went from ${was} to ${is}.`,
    ...(how ? [escapeMarkdown(how)] : []),
    is === "VALID" ? "What had stood against it:" : "Cause:",
    bullets(causes.map(describe)),
    escapeMarkdown(`Escalates to: ${after.escalateTo.map(nameOf).join(", ")}.`),
  ];
  const initial = documentAspects({
    title: `${dated(after.statusAt).slice(0, 10)}: a memory went from ${was} to ${is}`,
    text: clipped(paragraphs.join("\n\n")),
    subtype: "Audit",
    related: [after.urn, ...causes.flatMap((finding) => [finding.urn, finding.dependency])],
    actor,
    time: after.statusAt,
    searchable: false,
  });
  return { key: urn, kept: false, intents: [{ urn, create: "once", initial }] };
}
