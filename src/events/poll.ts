import { sum } from "es-toolkit";
import { z } from "zod";
import { InputError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { DataHub, PolledEvents } from "../datahub/client.ts";
import { GmsError } from "../datahub/refusals.ts";
import type { Position } from "../ledger/positions.ts";
import { type Envelope, parseAspect, parseUnquoted, urnOf } from "./envelope.ts";
import type { Batch, Intake, Source } from "./event.ts";
import { unreadable } from "./input.ts";
import { emptyBatch, handOver, Progress, waitBriefly } from "./progress.ts";

type OffsetsByPartition = Record<string, number>;

/** This is GMS's maximum. With zero, GMS does not wait for one of its pooled consumers to be free, and answers 429. */
const TIMEOUT_SECONDS = 10;
const MAX_EVENTS = 500;
/** A record that GMS itself cannot decode fails every poll that reaches it. */
const SERVER_ERRORS_BEFORE_SKIPPING = 6;

/** Avro's JSON encoding wraps the value of a union in an object that names its branch. */
function union<Branch extends z.ZodType>(branch: Branch): z.ZodType<z.output<Branch> | null> {
  return z
    .record(z.string(), branch)
    .nullish()
    .transform((wrapped) => Object.values(wrapped ?? {})[0] ?? null);
}

const recordSchema = z.object({
  entityType: z.string(),
  entityUrn: union(z.string()),
  changeType: z.string(),
  aspectName: union(z.string()),
  aspect: union(z.object({ value: z.string() })),
}) satisfies z.ZodType<Envelope>;

/** Decodes one poll's answer. A record that cannot be read is listed in the batch's `unreadable`. */
export function batchOf({ offsetId, events }: PolledEvents, intake: Pick<Intake, "wants">): Batch {
  const batch = emptyBatch();
  for (const [index, { value }] of events.entries()) {
    const origin = `poll/${index}@${offsetId}`;
    try {
      const record = recordSchema.safeParse(parseUnquoted(value, "the record")).data;
      if (!record) throw new Error("not a change-log record");
      const { entityType, changeType, aspectName, aspect } = record;
      if (!intake.wants(entityType, aspectName ?? "")) continue;
      batch.changes.push({
        urn: urnOf(record),
        entityType,
        aspectName: aspectName ?? "",
        changeType,
        origin,
        // The encoding has one character for each byte.
        aspect: () => parseAspect(changeType, aspect ? Buffer.from(aspect.value, "latin1") : undefined),
      });
    } catch (error) {
      batch.unreadable.push(unreadable(origin, error, null));
    }
  }
  return batch;
}

/** A position is the base64 of a JSON object that maps each partition to its offset. */
function parsePosition(offsetId: string): OffsetsByPartition {
  try {
    return z.record(z.string(), z.int()).parse(JSON.parse(Buffer.from(offsetId, "base64").toString()));
  } catch {
    return {};
  }
}

/** Counts the records from one position to another. Undefined if the second does not follow from the first. */
function recordsBetween(from: string, to: string): number | undefined {
  if (from === to) return 0;
  const start = parsePosition(from);
  const steps = Object.entries(parsePosition(to)).map(([partition, end]) => end - (start[partition] ?? Number.NaN));
  return steps.length > 0 && steps.every((step) => step >= 0) ? sum(steps) : undefined;
}

/**
 * Follows the change log through GMS. A poll returns only on its `limit` or its timeout, so each one asks for exactly
 * the records known to be waiting, or for one when there are none.
 */
export async function startPollSource(
  datahub: Pick<DataHub, "poll">,
  intake: Intake,
  position: Position,
  log: Logger,
): Promise<Source> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const progress = new Progress(log.child({ source: "poll" }));
  const poll = (limit: number, offsetId?: string): Promise<PolledEvents> =>
    datahub.poll({ offsetId, limit, pollTimeoutSeconds: TIMEOUT_SECONDS }, signal);
  const fetchEnd = async (): Promise<string> => (await poll(0)).offsetId;

  const firstEnd = await fetchEnd().catch((error) => {
    if (!(error instanceof GmsError) || error.status !== 403) throw error;
    throw new InputError(`${error.message}. With kafka configured, Vigil does not poll`);
  });
  let current = (await position.load()) ?? "";
  let serverErrors = 0;

  async function moveTo(offsetId: string): Promise<void> {
    if (offsetId !== current) await progress.retryForever(() => position.save(offsetId), signal);
    current = offsetId;
    serverErrors = 0;
  }

  async function reportMissed(cause: string): Promise<void> {
    log.warn({ cause }, "changes were missed; everything will be checked again");
    await progress.retryForever(() => intake.missedEvents(), signal);
  }

  async function skipTo(end: string, cause: string): Promise<void> {
    await reportMissed(cause);
    await moveTo(end);
    progress.lag = 0;
  }

  async function pollOnce(): Promise<void> {
    const end = await fetchEnd();
    const waiting = recordsBetween(current, end);
    if (waiting === undefined) return skipTo(end, "the saved position is not one in this change log");
    if (serverErrors >= SERVER_ERRORS_BEFORE_SKIPPING)
      return skipTo(end, "GMS cannot read the records at the saved position");
    progress.lag = waiting;
    if (waiting === 0) progress.advance();
    const answer = await poll(Math.min(Math.max(waiting, 1), MAX_EVENTS), current).catch((error) => {
      if (error instanceof GmsError && error.status === 500) serverErrors++;
      throw error;
    });
    const count = answer.events.length;
    // GMS reports no error for an expired position. It moves to the end, and answers with nothing or with what follows.
    if (waiting > 0 && count === 0) return skipTo(end, "the saved position has expired");
    if (recordsBetween(current, answer.offsetId) !== count) await reportMissed("the saved position has expired");
    await handOver(batchOf(answer, intake), intake, progress, signal);
    await moveTo(answer.offsetId);
    progress.consumed += count;
    progress.lag = Math.max(waiting - count, 0);
    progress.advance();
  }

  async function follow(): Promise<void> {
    while (!signal.aborted) await pollOnce().catch((error) => progress.fail(error, signal));
  }

  if (!current) {
    await intake.missedEvents();
    await position.save(firstEnd);
    current = firstEnd;
  }
  if (recordsBetween(current, firstEnd) !== undefined) progress.advance();
  const following = follow();
  return {
    health: () => progress.health("poll"),
    async stop() {
      stopping.abort();
      await waitBriefly(following);
    },
  };
}
