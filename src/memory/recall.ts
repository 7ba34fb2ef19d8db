import { uniq } from "es-toolkit";
import pTimeout from "p-timeout";
import { InputError, messageOf } from "../base/errors.ts";
import type { Services } from "../jobs/services.ts";
import type { Input, Output } from "./api.ts";
import { differsMaterially } from "./assess.ts";
import { withDocument } from "./documents.ts";
import { isServable, type Memory, QUEUES, watchedBy } from "./memory.ts";
import { meaningfulAspectsOf } from "./rules/snapshot.ts";
import { search } from "./search.ts";
import { Validation } from "./validation.ts";
import { viewOf } from "./views.ts";

/** An agent is waiting, so a GMS that hangs is given up on long before the usual timeout. */
const CHECK_TIMEOUT_MS = 3000;

/** A hit as DataHub says it is now. `edited`: its document says something else, which has not been judged yet. */
interface Hit {
  memory: Memory;
  edited?: boolean;
}

/** Judges the hits from one batched read, without saving anything. What has changed is left for the jobs to save. */
async function check(services: Services, memories: Memory[]): Promise<{ hits: Hit[]; problem?: unknown }> {
  const { datahub, outbox, work, ledger } = services;
  const documents = new Set(memories.map(({ urn }) => urn));
  // Nothing in the catalog can lift a lasting expiry, so only its document is read.
  const open = memories.filter(({ findings }) => !findings[0]?.lasting);
  const watched = uniq(open.flatMap(watchedBy));
  const aspectsOf = (urn: string): string[] =>
    documents.has(urn) ? ["documentInfo", ...meaningfulAspectsOf(urn)] : meaningfulAspectsOf(urn);
  const states = await outbox.states([...documents]);
  const entities = await datahub.read([...watched, ...documents], aspectsOf, AbortSignal.timeout(CHECK_TIMEOUT_MS));
  const validation = new Validation(services, "known");
  validation.survey.see(watched, entities);
  const verdicts = new Map((await validation.judge(open)).map((memory) => [memory.urn, memory]));
  const hits = memories.map((saved): Hit => {
    const judged = verdicts.get(saved.urn) ?? saved;
    const memory = withDocument(judged, entities.get(judged.urn), states.get(judged.urn)?.published ?? true);
    return memory === "edited" ? { memory: judged, edited: true } : { memory };
  });
  const behind = hits.filter(({ memory, edited }, at) => edited || differsMaterially(memories[at] as Memory, memory));
  for (const queue of [QUEUES.recheck, QUEUES.documents])
    await work.mark(
      ledger,
      queue,
      behind.map(({ memory }) => memory.urn),
    );
  return { hits, problem: validation.failure };
}

function withholding({ memory, edited }: Hit): Output<"recall">["withheld"][number] {
  const { urn, status, reason, escalateTo, supersededBy, dependsOn } = viewOf(memory);
  const otherwise = edited
    ? "Its text has just been edited, and Vigil has yet to read it: ask again in a moment."
    : "It is unpublished in DataHub.";
  return {
    urn,
    reason: status === "EXPIRED" && !edited ? reason : otherwise,
    escalateTo,
    supersededBy,
    rederiveFrom: dependsOn,
  };
}

function serving({ memory }: Hit): Output<"recall">["memories"][number] {
  const { urn, status, score, reason, dependsOn, escalateTo, recordedAt } = viewOf(memory);
  const doubt =
    status === "VALID"
      ? { status, warning: null }
      : { status: "SUSPECT" as const, warning: `Check this before relying on it. ${reason}` };
  return { urn, title: memory.title, text: memory.text, ...doubt, score, dependsOn, escalateTo, recordedAt };
}

export async function recall(services: Services, { q, asset, limit }: Input<"recall">): Promise<Output<"recall">> {
  const question = q?.trim() || undefined;
  if (!question && !asset) throw new InputError("give a question (q), an asset, or both");
  const found = (await search(services.ledger, question, asset, limit)).map(({ memory }) => memory);
  const unchecked = (problem?: unknown): Awaited<ReturnType<typeof check>> => ({
    hits: found.map((memory) => ({ memory })),
    problem,
  });
  const { hits, problem } =
    found.length === 0
      ? unchecked()
      : await pTimeout(check(services, found), {
          milliseconds: CHECK_TIMEOUT_MS + 500,
          message: "GMS did not answer in time",
        }).catch(unchecked);
  const present = hits.filter(({ memory }) => memory.document !== "deleted");
  const served = (hit: Hit): boolean => isServable(hit.memory) && !hit.edited;
  return {
    verified: problem === undefined,
    warning:
      problem === undefined
        ? null
        : `This answer is unverified, and a memory in it may have expired: ${messageOf(problem)}`,
    memories: present.filter(served).slice(0, limit).map(serving),
    withheld: present.filter((hit) => !served(hit)).map(withholding),
  };
}
