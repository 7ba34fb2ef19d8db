import type { Cadence } from "../diagnosis/diagnosis.ts";

// Learns how long after a period ends its rows arrive. A guard times a load by looking for it until it is there, so a
// measured delay is too long by at most the gap between two looks. Times are milliseconds.

/** What a guard has seen of its table's loads. */
export interface Arrivals {
  /** When the latest loaded period ended, and when the guard last looked. */
  latest: { endsAt: number; seenAt: number } | null;
  /** How long after their periods ended the latest timed loads were first seen, oldest first. */
  delays: number[];
  /** A rough delay, from a first load that was searched for in wide steps. It says where to look for the next. */
  roughDelay?: number;
}

/** What one run of a guard saw of the table's loads. */
export interface LoadObservation {
  /** When the latest loaded period ended. */
  endsAt: number;
  now: number;
  cadence: Cadence | null;
  /** This run and the last both passed, and this one was on time. Only then can it time a load. */
  reliable: boolean;
}

export const NO_ARRIVALS: Arrivals = { latest: null, delays: [] };

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;

interface Timing {
  period: number;
  /** The gap between looks near the time when a load is expected. */
  step: number;
  /** How many loads must be timed before the delay is learned. An hourly table needs a whole day's. */
  needed: number;
  /** The least allowance beyond the longest recent delay. */
  margin: number;
}

const DAILY: Timing = { period: DAY_MS, step: HOUR_MS, needed: 5, margin: HOUR_MS };
const TIMINGS: Partial<Record<Cadence, Timing>> = {
  hourly: { period: HOUR_MS, step: 15 * MINUTE_MS, needed: 24, margin: 30 * MINUTE_MS },
  weekly: { period: 7 * DAY_MS, step: 4 * HOUR_MS, needed: 3, margin: HOUR_MS },
  monthly: { period: 30 * DAY_MS, step: 12 * HOUR_MS, needed: 3, margin: HOUR_MS },
};
const timingOf = (cadence: Cadence | null): Timing => (cadence && TIMINGS[cadence]) || DAILY;

/** Once a delay is learned, one daily load in this many is timed. It is not 7, so that every weekday has its turn. */
const TIMED_ONE_IN = 6;
/** While nothing is known of a table's delay, looks are this many steps apart. */
const SEARCH_STEPS = 4;
/** A run starts a little after its time. Delays are rounded down to this, so that the wait is not counted in them. */
const PRECISION_MS = 5 * MINUTE_MS;

/** The longest recent delay, with room for a slow day. Undefined until enough loads have been timed. */
export function learnedDelay({ delays }: Arrivals, cadence: Cadence | null): number | undefined {
  const { needed, margin } = timingOf(cadence);
  if (delays.length < needed) return undefined;
  const [least, most] = [Math.min(...delays), Math.max(...delays)];
  return most + Math.max(margin, Math.min(most - least, most / 2));
}

/**
 * Whether to time the load of the period that ends at `endsAt`. Every load is timed while the delay is being learned,
 * and while loads come early, so that the delay can shrink. Otherwise all tables are timed on the same few days.
 */
function isTimed({ delays }: Arrivals, cadence: Cadence | null, endsAt: number): boolean {
  const { period, step, needed } = timingOf(cadence);
  if (delays.length < needed || period > DAY_MS) return true;
  const isEarly = (delays.at(-1) ?? 0) < Math.max(...delays) - step / 2;
  return isEarly || Math.round(endsAt / DAY_MS) % TIMED_ONE_IN === 0;
}

/** How long after its period's end to look for a load first: a step before the earliest of the last few. */
function firstLookOf({ delays, roughDelay }: Arrivals, step: number): number {
  if (delays.length === 0) return roughDelay ?? SEARCH_STEPS * step;
  return Math.max(step, Math.min(...delays.slice(-3)) - step);
}

/** When to look next for the load of the period that ends at `endsAt`. Undefined if that load is not timed. */
export function nextTimingLook(
  arrivals: Arrivals,
  cadence: Cadence | null,
  endsAt: number,
  now: number,
): number | undefined {
  if (!isTimed(arrivals, cadence, endsAt)) return undefined;
  const { delays, roughDelay } = arrivals;
  const { step } = timingOf(cadence);
  const first = endsAt + firstLookOf(arrivals, step);
  if (now < first - step / 2) return first;
  if (delays.length === 0 && roughDelay === undefined) return now + SEARCH_STEPS * step;
  // Gaps widen once the load is later than expected, and are wide for a table whose delays are.
  const spread = delays.length > 0 ? Math.max(...delays) - Math.min(...delays) : 0;
  return now + Math.max(step, now - first - 2 * step, spread / 2);
}

/** Updates the arrivals after a run, and adds a delay if the run saw a timed load arrive. */
export function afterObservation(arrivals: Arrivals, { endsAt, now, cadence, reliable }: LoadObservation): Arrivals {
  const { latest, delays, roughDelay } = arrivals;
  const { step, needed } = timingOf(cadence);
  const seen = { ...arrivals, latest: { endsAt, seenAt: now } };
  if (!latest || !reliable || endsAt <= latest.endsAt) return seen;
  // Hours often come in batches, and the first of a batch has waited longest.
  const waitedFrom = cadence === "hourly" ? Math.min(endsAt, latest.endsAt + HOUR_MS) : endsAt;
  if (!isTimed(arrivals, cadence, waitedFrom)) return seen;
  const delayAt = (time: number): number => Math.max(0, Math.floor((time - waitedFrom) / PRECISION_MS) * PRECISION_MS);
  const [missingAt, presentAt] = [delayAt(latest.seenAt), delayAt(now)];
  if (delays.length === 0 && roughDelay === undefined && presentAt - missingAt > 1.5 * step)
    return { ...seen, roughDelay: missingAt + step };
  // A load that is there at the first look may have come at any time before it, so it cannot lengthen the delay.
  const delay = missingAt > 0 || delays.length === 0 ? presentAt : Math.min(presentAt, Math.max(...delays));
  return { latest: seen.latest, delays: [...delays, delay].slice(-3 * needed) };
}
