/** A cause that has gained no notice for this long is taken to be complete. */
export const GATHER_MS = 2000;
/** While new causes keep coming, finished ones wait this long to share a message with them. */
export const STORM_MS = 30_000;
/** A cause is announced after this long even if it is still growing. */
export const LONGEST_GATHER_MS = 300_000;
export const PACE_WINDOW_MS = 3_600_000;

const RECHECK_MS = 500;
/** More causes than this at once become one summary. */
const MAX_SEPARATE = 3;
/** This many messages in a window are sent without a gap. */
const FREE_MESSAGES = 5;
const FIRST_GAP_MS = 30_000;
const LONGEST_GAP_MS = 600_000;

/** A cause that a lane has not announced yet. */
export interface Waiting {
  ageMs: number;
  /** Since its latest notice. */
  quietMs: number;
  /** Work that was due when it began, and so may add to it, is unfinished. */
  judging: boolean;
}

export type Step<Cause> = { send: Cause[] } | { waitMs: number };

/**
 * What a lane does next, given its waiting causes, oldest first, and the ages of the messages that it sent in the last
 * window. After the first few messages each gap is twice the last, so that a long burst does not flood the channel.
 */
export function nextStep<Cause extends Waiting>(waiting: Cause[], sentAgesMs: number[]): Step<Cause> {
  const excess = sentAgesMs.length - FREE_MESSAGES;
  const gapLeft = excess < 0 ? 0 : Math.min(FIRST_GAP_MS * 2 ** excess, LONGEST_GAP_MS) - Math.min(...sentAgesMs);
  if (gapLeft > 0) return { waitMs: gapLeft };
  const ready = waiting.filter(
    ({ ageMs, quietMs, judging }) => (quietMs >= GATHER_MS && !judging) || ageMs >= LONGEST_GATHER_MS,
  );
  const [oldest] = ready;
  if (!oldest || (ready.length < waiting.length && oldest.ageMs < STORM_MS)) return { waitMs: RECHECK_MS };
  const separately = waiting.length <= Math.min(MAX_SEPARATE, -excess);
  return { send: separately ? [oldest] : ready };
}
