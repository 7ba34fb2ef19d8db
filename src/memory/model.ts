import { digest } from "../base/digest.ts";
import { squeeze, type Wording } from "../datahub/intent.ts";
import type { Check } from "./checks/model.ts";
import { type Finding, type Status, statusOf } from "./rules/finding.ts";

/** How one entity looked when a memory began to rest on it. */
export interface BaselineEntry {
  fingerprint: string;
  /** For a dataset depended on directly: the latest version of its schema whose history has been judged. */
  watermark?: { time: number; version: string };
  /** When DataHub stored its compiled SQL, which tells how far a run's own date has moved since. */
  compiledAt?: number;
}

/** A memory as stored, in the ledger and in its platformResource alike. Times are milliseconds since 1970. */
export interface Memory extends Wording {
  urn: string;
  dependsOn: string[];
  /** Those of its dependencies that a query in its text added. */
  inferred?: string[];
  origin: "recorded" | "adopted" | "report";
  /** Whether expiry unpublishes the document and replaces its text. */
  withdraw: boolean;
  recordedBy: string;
  recordedAt: number;
  supersedes: string | null;
  expiresAt?: number;
  check?: Check;
  /** What its users have done with the document. Vigil's own withdrawal does not count. */
  document: "published" | "unpublished" | "deleted";
  baseline: Record<string, BaselineEntry>;
  /** Watched without a baseline: owners, columns, and upstreams that do not exist yet. */
  alsoWatched: string[];
  findings: Finding[];
  notes: string[];
  /** Incidents that someone has said do not bear on it. */
  dismissed: string[];
  escalateTo: string[];
  /** Counts its changes of status, which gives each audit document an id of its own. */
  transitions: number;
  statusAt: number;
  validatedAt: number;
}

/** A memory as it was read. It can be replaced only while its revision is still this one. */
export interface Stored {
  memory: Memory;
  revision: number;
}

/** The handlers that memory code gives work to. */
export const QUEUES = {
  revalidate: "revalidate-memories",
  recheck: "recheck-memories",
  retrace: "retrace-lineage",
  documents: "follow-documents",
  sweep: "sweep-memories",
  index: "update-search-index",
};

export function memoryStatus(memory: Memory): Status {
  return statusOf(memory.findings);
}

/** Two memories with the same claim are one. What a query in the text adds varies with the catalog, so it is left out. */
export function claimOf({
  title,
  text,
  dependsOn,
  inferred,
}: Pick<Memory, "title" | "text" | "dependsOn" | "inferred">): string {
  return digest([squeeze(title), squeeze(text), dependsOn.filter((urn) => !inferred?.includes(urn)).sort()]);
}

/** The URN of the memory that superseded this one, if any did. */
export function successorOf({ findings }: Memory): string | null {
  return findings.find(({ kind }) => kind === "superseded")?.after ?? null;
}

export function watchedBy(memory: Memory): string[] {
  return [...Object.keys(memory.baseline), ...memory.alsoWatched];
}

export function isServable(memory: Memory): boolean {
  return memory.document === "published" && memoryStatus(memory) !== "EXPIRED";
}

export function isWithdrawn(memory: Memory): boolean {
  return memory.withdraw && memoryStatus(memory) === "EXPIRED";
}

/** A memory that has not been judged yet. */
export function newMemory(
  given: Pick<Memory, "urn" | "title" | "text" | "dependsOn" | "origin" | "withdraw" | "recordedBy"> & Partial<Memory>,
  now: number,
): Memory {
  const unjudged = {
    baseline: {},
    alsoWatched: [],
    findings: [],
    notes: [],
    dismissed: [],
    escalateTo: [],
    transitions: 0,
  };
  return {
    supersedes: null,
    document: "published",
    ...unjudged,
    recordedAt: now,
    statusAt: now,
    validatedAt: now,
    ...given,
  };
}

/** A finding that a person or Vigil itself makes, rather than the catalog. */
export function withdrawal(
  memory: Memory,
  kind: "withdrawn" | "superseded",
  cause: string,
  actor: string,
  time: number,
): Finding {
  const [dependency = memory.urn] = memory.dependsOn;
  return {
    kind,
    status: "EXPIRED",
    lasting: true,
    relation: "self",
    dependency,
    urn: dependency,
    column: null,
    before: null,
    after: cause,
    actor,
    time,
    grade: null,
  };
}
