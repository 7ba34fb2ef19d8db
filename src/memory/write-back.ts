import { digest } from "../base/digest.ts";
import { clip } from "../base/text.ts";
import { documentAspects, escapeMarkdown } from "../datahub/documents.ts";
import type { Intent, Wording } from "../datahub/intent.ts";
import { resourceIntent } from "../datahub/resources.ts";
import { entityOf, nameAmong } from "../datahub/urn.ts";
import { PROPERTIES, TAGS } from "../datahub/vocabulary.ts";
import type { OutboxEntry } from "../outbox/outbox.ts";
import { isWithdrawn, type Memory, memoryStatus } from "./model.ts";
import { scoreOf } from "./rules/finding.ts";
import { dated, describe, reasonOf } from "./rules/reasons.ts";
import type { Snapshot } from "./rules/snapshot.ts";

/** What a forgotten memory leaves in its platformResource, so that a rebuild does not bring it back. */
export interface Tombstone {
  urn: string;
  forgotten: true;
  /** The memory's earlier versions are gone too. Version 0.1.0 left them in DataHub. */
  erased?: true;
}

/** Reasons quote the catalog, and must stay well inside the 32,766 bytes that DataHub can index. */
export const clipped = (text: string): string => clip(text, 7000).replace(/\p{Cs}/gu, "");

export const bullets = (lines: string[]): string => lines.map((line) => `- ${escapeMarkdown(line)}`).join("\n");

export function noticeOf(memory: Memory): Wording {
  const causes = bullets(memory.findings.slice(0, 5).map(describe));
  const sources = bullets(memory.dependsOn.slice(0, 20).map((urn) => nameAmong(urn, memory.dependsOn)));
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

/** Whether Vigil created the document, and so may delete it. */
export function isOwnDocument(urn: string): boolean {
  return /^urn:li:document:vigil-(memory|report)-/.test(urn);
}

/** Replaces a memory's record, and every earlier version of it, with a tombstone. Its document is left alone. */
export function tombstoneEntry(urn: string): OutboxEntry {
  const tombstone: Tombstone = { urn, forgotten: true, erased: true };
  return {
    key: urn,
    kept: false,
    intents: [{ ...resourceIntent("memory", digest(urn), tombstone), eraseHistory: true }],
  };
}

/** Also hard-deletes the document, because DataHub shows any user the old titles and texts of one that exists. */
export function erasureEntry(urn: string, actor: string, time: number): OutboxEntry {
  const notice = { title: "Forgotten", text: `This memory was removed on ${dated(time)}.` };
  const { documentInfo = {} } = documentAspects({
    ...notice,
    subtype: "",
    actor,
    time,
    related: [],
    searchable: false,
  });
  const document: Intent = { urn, create: "never", aspects: { documentInfo, status: { removed: true } }, remove: true };
  const entry = tombstoneEntry(urn);
  return { ...entry, intents: [...entry.intents, document] };
}

/** A document that Vigil wrote is erased. An adopted one loses Vigil's marks, and gets its text back. */
export function forgettingEntry(memory: Memory, actor: string, now: number): OutboxEntry {
  const { urn, origin } = memory;
  if (origin !== "adopted") return erasureEntry(urn, actor, now);
  const document: Intent = {
    urn,
    create: "never",
    claim: wordingIn(memory),
    tags: { [TAGS.suspect]: false, [TAGS.expired]: false, [TAGS.watch]: false },
    properties: Object.fromEntries(Object.values(PROPERTIES).map((property) => [property, []])),
  };
  const entry = tombstoneEntry(urn);
  return { ...entry, intents: [...entry.intents, document] };
}

export function snapshotEntry(fingerprint: string, snapshot: Snapshot): OutboxEntry {
  const intent = resourceIntent("snapshot", fingerprint, snapshot);
  return { key: intent.urn, kept: true, intents: [intent] };
}
