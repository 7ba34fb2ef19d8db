import { uniq } from "es-toolkit";
import pTimeout from "p-timeout";
import { InputError, messageOf } from "../../base/errors.ts";
import { wordingOf } from "../../datahub/intent.ts";
import type { Services } from "../../services.ts";
import type { Input, Output } from "../api.ts";
import { resolveAsset } from "../assets.ts";
import { withCheckFindings } from "../checks/model.ts";
import { passNotes } from "../checks/views.ts";
import { withDocument } from "../documents.ts";
import { isAwaitingCatalog } from "../lost.ts";
import { isServable, isWithdrawn, type Memory, QUEUES, successorOf, watchedBy } from "../model.ts";
import { meaningfulAspectsOf } from "../rules/snapshot.ts";
import { differsMaterially } from "../validation/assess.ts";
import { Validation } from "../validation/validation.ts";
import { viewOf } from "../views.ts";
import type { SemanticSearch } from "./embedding/semantic-search.ts";
import { search } from "./search.ts";

/** An agent is waiting, so a GMS that hangs is given up on long before the usual timeout. */
const CHECK_TIMEOUT_MS = 3000;

const MARK_TIMEOUT_MS = 500;

/** Why a hit is withheld, where its own findings do not say. */
const OBSTACLES = {
  edited: "Its text has just been edited, and Vigil has yet to read it: ask again in a moment.",
  newer: "DataHub has a later verdict on it, which Vigil has yet to read: ask again in a moment.",
  lost: "DataHub has been rebuilt and does not yet have what it rests on. It returns when that is ingested again.",
};

/** A hit as DataHub says it is now. */
interface Hit {
  memory: Memory;
  obstacle?: keyof typeof OBSTACLES;
}

/** `behind` lists the memories whose saved state is out of date. */
interface Checked {
  hits: Hit[];
  behind: string[];
  problem?: unknown;
}

/** Judges the hits from one batched read. It writes nothing, so it works on a ledger that is read-only. */
async function check(services: Services, memories: Memory[]): Promise<Checked> {
  const { datahub, outbox } = services;
  const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  const documents = new Set(memories.map(({ urn }) => urn));
  // Nothing in the catalog can lift a lasting expiry, so only its document is read.
  const open = memories.filter(({ findings }) => !findings[0]?.lasting);
  const watched = uniq(open.flatMap(watchedBy));
  const aspectsOf = (urn: string): string[] =>
    documents.has(urn) ? ["documentInfo", ...meaningfulAspectsOf(urn)] : meaningfulAspectsOf(urn);
  const states = await outbox.states([...documents]);
  const entities = await datahub.read([...watched, ...documents], aspectsOf, signal);
  const validation = new Validation(services, "known");
  validation.catalog.see(watched, entities);
  const verdicts = new Map((await validation.judge(open)).map((memory) => [memory.urn, memory]));
  // Only a document that is missing, or withdrawn against the ledger's word, costs a second read.
  const unexpected = memories.filter((memory) => {
    const info = entities.get(memory.urn)?.aspects.documentInfo;
    return info ? !isWithdrawn(memory) && wordingOf(info, memory) === "notice" : memory.document !== "deleted";
  });
  const records = await outbox.records.compare(
    unexpected.map(({ urn }) => urn),
    signal,
  );
  const hits = memories.map((saved): Hit => {
    const { urn } = saved;
    const [judged, record] = [verdicts.get(urn) ?? saved, records.get(urn)];
    const memory = withDocument(judged, entities.get(urn), record !== "lost" && (states.get(urn)?.published ?? true));
    if (memory === "edited") return { memory: judged, obstacle: "edited" };
    if (record === "newer") return { memory, obstacle: "newer" };
    const waits = record === "lost" && !isServable(memory) && isAwaitingCatalog(saved, memory, validation.catalog.view);
    return waits ? { memory, obstacle: "lost" } : { memory };
  });
  const behind = hits
    .filter(
      ({ memory, obstacle }, at) =>
        obstacle || records.has(memory.urn) || differsMaterially(memories[at] as Memory, memory),
    )
    .map(({ memory }) => memory.urn);
  return { hits, behind, problem: validation.failure };
}

/** Leaves what has changed for the jobs to save. The answer stands without this: events and the sweep find it too. */
async function markBehind({ work, ledger, log }: Services, urns: string[]): Promise<void> {
  if (urns.length === 0) return;
  const marks = Promise.all([QUEUES.recheck, QUEUES.documents].map((queue) => work.mark(ledger, queue, urns)));
  await pTimeout(marks, { milliseconds: MARK_TIMEOUT_MS, message: false }).catch((err: unknown) =>
    log.warn({ err, urn: urns[0] }, "recall found a change that the ledger cannot take now"),
  );
}

function withholding({ memory, obstacle }: Hit): Omit<Output<"recall">["withheld"][number], "relevance"> {
  const { urn, status, reason, escalateTo, dependsOn } = viewOf(memory);
  const own = status === "EXPIRED" ? reason : "It is unpublished in DataHub.";
  return {
    urn,
    reason: obstacle ? OBSTACLES[obstacle] : own,
    escalateTo,
    // A report describes an incident that is over, and only a new diagnosis can replace it.
    rederiveFrom: memory.origin === "report" ? [] : dependsOn,
  };
}

function serving({ memory }: Hit, passNote?: string): Omit<Output<"recall">["memories"][number], "relevance"> {
  const { urn, status, score, reason, dependsOn, escalateTo, recordedAt } = viewOf(memory);
  const doubt =
    status === "VALID"
      ? { status, warning: null }
      : {
          status: "SUSPECT" as const,
          warning: `Check this before relying on it. ${reason}${passNote ? ` ${passNote}` : ""}`,
        };
  return { urn, title: memory.title, text: memory.text, ...doubt, score, dependsOn, escalateTo, recordedAt };
}

export async function recall(
  services: Services,
  { q, asset, limit }: Input<"recall">,
  semantic?: SemanticSearch,
): Promise<Output<"recall">> {
  const question = q?.trim() || undefined;
  if (!question && !asset) throw new InputError("give a question (q), an asset, or both");
  const target = asset ? await resolveAsset(services, asset) : undefined;
  const { ranked, byMeaning } = await search(services.ledger, semantic, question, target, limit);
  const found = ranked.map(({ memory }) => memory);
  const withRelevance = <Entry extends { urn: string }>(entry: Entry): Entry & { relevance: number | null } => ({
    ...entry,
    relevance: ranked.find(({ memory }) => memory.urn === entry.urn)?.relevance ?? null,
  });
  const unchecked = (problem?: unknown): Checked => ({
    behind: [],
    hits: found.map((memory) => ({ memory })),
    problem,
  });
  const { hits, behind, problem } =
    found.length === 0 || target?.problem
      ? unchecked(target?.problem)
      : await pTimeout(check(services, found), {
          milliseconds: CHECK_TIMEOUT_MS + 500,
          message: "GMS did not answer in time",
        }).catch(unchecked);
  await markBehind(services, behind);
  const present = hits
    .filter(({ memory }) => memory.document !== "deleted" && !successorOf(memory))
    .map((hit) => ({ ...hit, memory: withCheckFindings(hit.memory, Date.now()) }));
  const notes = await passNotes(
    services.ledger,
    present.map(({ memory }) => memory),
  );
  const served = (hit: Hit): boolean => isServable(hit.memory) && !hit.obstacle;
  return {
    verified: problem === undefined,
    warning:
      problem === undefined
        ? null
        : `This answer is unverified, and a memory in it may have expired: ${messageOf(problem)}`,
    byMeaning,
    memories: present
      .filter(served)
      .slice(0, limit)
      .map((hit) => serving(hit, notes.get(hit.memory.urn)))
      .map(withRelevance),
    withheld: present
      .filter((hit) => !served(hit))
      .map(withholding)
      .map(withRelevance),
  };
}
