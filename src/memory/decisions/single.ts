import { retryOnConflict } from "../../base/conflict.ts";
import { InputError, OutdatedError } from "../../base/errors.ts";
import type { Services } from "../../services.ts";
import type { Input, Output } from "../api.ts";
import { proveVouching } from "../checks/prove.ts";
import type { MemoryUpdate } from "../commit.ts";
import { type Memory, memoryStatus, type Stored, successorOf } from "../model.ts";
import { requireDependencies } from "../recording/dependencies.ts";
import { reasonOf } from "../rules/reasons.ts";
import { saveAndPublish } from "../save.ts";
import { selectExactly } from "../selection.ts";
import { selected } from "../store/filters.ts";
import { loadMemories } from "../store/memories.ts";
import { Validation } from "../validation/validation.ts";
import { requireMemory, summaryOf } from "../views.ts";
import { hasUnshownChange, type Review, review, revisionOf, saveReviews, vouchedFor } from "./review.ts";

// What people can decide about a memory.

/** Someone vouches for a memory as they were shown it, so the catalog as it is now becomes its baseline. */
function vouch(
  services: Services,
  { urn, revision, by }: Input<"confirm">,
  action: "confirmed" | "restored",
): Promise<Output<"confirm">> {
  return retryOnConflict(async () => {
    const stored = await requireMemory(services.ledger, urn);
    const successor = successorOf(stored.memory);
    if (successor) throw new InputError(`${urn} was superseded by ${successor}, so it cannot be ${action}`);
    const { reviews, validation } = await review(services, [stored]);
    const { current } = reviews[0] as Review;
    const status = memoryStatus(current);
    const isOutdated = revision ? revision !== revisionOf(current) : reviews.some(hasUnshownChange);
    if (status === "VALID" || isOutdated) await saveReviews(services, reviews, validation);
    if (status === "VALID") return summaryOf(current);
    const { memory: proven, settle } = await proveVouching(services, current);
    if (action === "confirmed" && status === "EXPIRED")
      throw new InputError(`${urn} has expired, so it can only be restored. ${reasonOf(current)}`);
    if (isOutdated)
      throw new OutdatedError(
        `${urn} has changed since it was shown, so it was not ${action}: look at it again. It is now ${status}, at revision ${revisionOf(current)}. ${reasonOf(current)}`,
      );
    if (action === "restored" && status === "SUSPECT")
      throw new InputError(`${urn} is suspect, not expired: confirm it instead`);
    await requireDependencies(validation.catalog, current.dependsOn).catch((error: unknown) => {
      throw error instanceof InputError
        ? new InputError(`it cannot be restored, so record a corrected memory: ${error.message}`)
        : error;
    });
    const fresh = await validation.judge([vouchedFor(proven, action)]);
    const [saved] = await saveAndPublish(
      services,
      fresh.map((memory) => ({ stored, memory, action, by })),
      validation,
    );
    await settle();
    return summaryOf(saved as Memory);
  });
}

export const confirm = (services: Services, input: Input<"confirm">): Promise<Output<"confirm">> =>
  vouch(services, input, "confirmed");

export const restore = (services: Services, input: Input<"restore">): Promise<Output<"restore">> =>
  vouch(services, input, "restored");

/** Restores every memory that expired only because columns were dropped, if they are all back as they were. */
export async function restoreReturned(
  services: Services,
  { by, ...filters }: Input<"restoreReturned">,
): Promise<Output<"restoreReturned">> {
  const onlyDrops = ({ memory: { findings } }: Stored): boolean =>
    findings[0]?.lasting === true && findings.every(({ lasting, kind }) => !lasting || kind === "column-dropped");
  const restored: Memory[] = [];
  const selection = await selectExactly(services, filters, { status: "EXPIRED", undecided: true });
  for await (const expired of selected(services.ledger, selection)) {
    const urns = expired.map(({ memory }) => memory.urn);
    const page = await retryOnConflict(async () => {
      const candidates = (await loadMemories(services.ledger, urns)).filter(onlyDrops);
      const validation = new Validation(services, "follow");
      // The first pass moves the watermarks past the drops. The baseline stays, so that any other doubt does too.
      const caughtUp = await validation.judge(candidates.map(({ memory }) => memory));
      const forgiven = await validation.judge(
        caughtUp.map((memory) => ({
          ...memory,
          findings: memory.findings.filter(({ kind }) => kind !== "column-dropped"),
        })),
      );
      if (validation.failure) throw validation.failure;
      const revisions = forgiven.map(
        (memory, at): MemoryUpdate => ({ stored: candidates[at], memory, action: "restored", by }),
      );
      return saveAndPublish(
        services,
        revisions.filter(({ memory }) => memoryStatus(memory) !== "EXPIRED"),
        validation,
      );
    });
    restored.push(...page);
  }
  return { restored: restored.map(summaryOf) };
}
