import { chunk } from "es-toolkit";
import { InputError, NotFoundError, OutdatedError } from "../base/errors.ts";
import type { Services } from "../services.ts";
import type { Input, Output } from "./api.ts";
import { resolveAsset } from "./assets.ts";
import { proveVouching } from "./checks/prove.ts";
import type { Revision } from "./commit.ts";
import { requireDependencies } from "./dependencies.ts";
import { type Memory, memoryStatus, type Stored, successorOf } from "./memory.ts";
import { retryRaces, saveAndPublish } from "./record.ts";
import { reasonOf } from "./rules/reasons.ts";
import { allDependencies, loadMemories, type Revisions, revisionsOf, watchersOf } from "./store.ts";
import { Validation } from "./validation.ts";
import { requireMemory, summaryOf } from "./views.ts";
import { hasUnshownChange, type Review, review, revisionOf, saveReviews, vouchedFor } from "./vouching.ts";

// What people can decide about a memory.

const PAGE = 500;
const CHANGES_LISTED = 1000;

/** Someone vouches for a memory as they were shown it, so the catalog as it is now becomes its baseline. */
function vouch(
  services: Services,
  { urn, revision, by }: Input<"confirm">,
  action: "confirmed" | "restored",
): Promise<Output<"confirm">> {
  return retryRaces(async () => {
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
    await requireDependencies(validation.survey, current.dependsOn).catch((error: unknown) => {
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
  { by }: Input<"restoreReturned">,
): Promise<Output<"restoreReturned">> {
  const expired = await services.ledger.query<{ urn: string }>(
    "select urn from memories where status = 'EXPIRED' and not superseded order by urn",
  );
  const onlyDrops = ({ memory: { findings } }: Stored): boolean =>
    findings[0]?.lasting === true && findings.every(({ lasting, kind }) => !lasting || kind === "column-dropped");
  const restored: Memory[] = [];
  for (const urns of chunk(
    expired.map(({ urn }) => urn),
    PAGE,
  )) {
    const page = await retryRaces(async () => {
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
        (memory, at): Revision => ({ stored: candidates[at], memory, action: "restored", by }),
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

async function* selection(services: Services, { urns, asset }: Input<"validate">): AsyncGenerator<Revisions> {
  const { ledger } = services;
  const target = asset ? await resolveAsset(services, asset) : undefined;
  if (target?.problem) throw target.problem;
  if (urns) {
    const named = await revisionsOf(ledger, urns);
    const unknown = urns.find((urn) => !named.has(urn));
    if (unknown) throw new NotFoundError(`${unknown} is not one of Vigil's memories`);
    yield named;
  }
  if (target) yield await watchersOf(ledger, target.entities, true);
  if (urns || asset) return;
  for await (const page of allDependencies(ledger, PAGE)) {
    yield await watchersOf(ledger, page, true);
  }
}

export async function validate(services: Services, input: Input<"validate">): Promise<Output<"validate">> {
  const checked = new Set<string>();
  const changes: Output<"validate">["changes"] = [];
  const onVerdict = (before: Memory, after: Memory): void => {
    const [from, { urn, status, reason }] = [memoryStatus(before), summaryOf(after)];
    checked.add(urn);
    if (from !== status) changes.push({ urn, from, to: status, reason });
  };
  for await (const read of selection(services, input)) {
    const unseen = new Map([...read].filter(([urn]) => !checked.has(urn)));
    await new Validation(services, "retrace").run(unseen, { dryRun: !input.apply, onVerdict });
  }
  const listed = changes.slice(0, CHANGES_LISTED);
  if (input.apply) await services.outbox.publishNow(listed.map(({ urn }) => urn));
  return { applied: input.apply, checked: checked.size, changed: changes.length, changes: listed };
}
