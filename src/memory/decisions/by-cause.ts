import { chunk } from "es-toolkit";
import { retryOnConflict } from "../../base/conflict.ts";
import { InputError, OutdatedError } from "../../base/errors.ts";
import type { Services } from "../../services.ts";
import type { Input, Output } from "../api.ts";
import { type Proof, proveVouching } from "../checks/prove.ts";
import { problemWith } from "../recording/dependencies.ts";
import { reasonOf } from "../rules/reasons.ts";
import { saveAndPublish } from "../save.ts";
import { selectExactly } from "../selection.ts";
import { loadMemories } from "../store/memories.ts";
import { summaryOf } from "../views.ts";
import { type Cause, causesAmong, revisionOfCause } from "./causes.ts";
import { type Review, review, revisionOf, saveReviews, vouchedFor } from "./review.ts";

// Confirms or restores all the memories of one cause.

const PAGE = 200;
const LOOK_AGAIN = "Nothing was vouched for. List the causes again, with the same filters";

type Action = "confirmed" | "restored";
type Decided = Output<"confirmCause">;

const hasMoved = ({ current }: Review, { members }: Cause): boolean => revisionOf(current) !== members.get(current.urn);

/** Checks every memory of the cause against the catalog before any is vouched for. */
async function requireUnmoved(services: Services, cause: Cause): Promise<void> {
  let moved: Review | undefined;
  for (const urns of chunk([...cause.members.keys()], PAGE)) {
    const { reviews, validation } = await review(services, await loadMemories(services.ledger, urns));
    await saveReviews(services, reviews, validation);
    moved ??= reviews.find((each) => hasMoved(each, cause));
  }
  if (moved)
    throw new OutdatedError(
      `the catalog has changed since this cause was listed. ${LOOK_AGAIN}. For ${moved.current.urn} it is now: ${reasonOf(moved.current)}`,
    );
}

async function vouchForPage(
  services: Services,
  cause: Cause,
  urns: string[],
  action: Action,
  by?: string,
): Promise<Decided> {
  const { reviews, validation } = await review(services, await loadMemories(services.ledger, urns));
  const ready: (Proof & Pick<Review, "stored">)[] = [];
  const skipped: Decided["skipped"] = [];
  for (const each of reviews) {
    const { stored, current } = each;
    try {
      if (hasMoved(each, cause)) throw new InputError("it changed while the others were being saved");
      const [problem] = current.dependsOn.flatMap((urn) => problemWith(urn, validation.catalog.view) ?? []);
      if (problem) throw new InputError(problem);
      ready.push({ stored, ...(await proveVouching(services, current)) });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      skipped.push({ urn: current.urn, reason: error.message });
    }
  }
  const fresh = await validation.judge(ready.map(({ memory }) => vouchedFor(memory, action)));
  const revisions = fresh.map((memory, at) => ({ stored: ready[at]?.stored, memory, action, by }));
  const saved = await saveAndPublish(services, revisions, validation);
  for (const { settle } of ready) await settle();
  return { decided: saved.map(summaryOf), skipped };
}

export async function vouchByCause(
  services: Services,
  { cause: id, revision, by, ...filters }: Input<"confirmCause">,
  action: Action,
): Promise<Decided> {
  const cause = (await causesAmong(services.ledger, await selectExactly(services, filters, { undecided: true }))).get(
    id,
  );
  if (!cause) throw new OutdatedError(`no memory has the cause ${id} now. ${LOOK_AGAIN}`);
  if (action === "confirmed" && cause.status === "EXPIRED")
    throw new InputError(`the memories of cause ${id} have expired, so they can only be restored`);
  if (action === "restored" && cause.status === "SUSPECT")
    throw new InputError(`the memories of cause ${id} are suspect, not expired: confirm them instead`);
  if (revisionOfCause(cause) !== revision)
    throw new OutdatedError(`the memories of cause ${id} are not those of revision ${revision}. ${LOOK_AGAIN}`);
  await requireUnmoved(services, cause);
  const pages: Decided[] = [];
  for (const urns of chunk([...cause.members.keys()], PAGE))
    pages.push(await retryOnConflict(() => vouchForPage(services, cause, urns, action, by)));
  return { decided: pages.flatMap(({ decided }) => decided), skipped: pages.flatMap(({ skipped }) => skipped) };
}
