import type { Cadence } from "../../diagnosis/diagnosis.ts";

/** What a guard has seen of its table's loads. Times are milliseconds. */
export interface Arrivals {
  /** When the latest loaded period ended, and when the guard last looked. */
  latest: { endsAt: number; seenAt: number } | null;
  /** How long after their periods ended the latest loads were first seen, oldest first. */
  delays: number[];
}

export interface Sighting {
  /** When the latest loaded period ended. */
  endsAt: number;
  now: number;
  cadence: Cadence | null;
  /** The guard passed both now and the time before. A load that came late must not stretch the allowance. */
  healthy: boolean;
  everyMs: number;
}

export const NO_ARRIVALS: Arrivals = { latest: null, delays: [] };

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;

/** A whole cycle: a weekday table's longest delay comes once a week, and an hourly table's once a night. */
function neededFor(cadence: Cadence | null): number {
  if (cadence === "hourly") return 24;
  return cadence === "weekly" || cadence === "monthly" ? 3 : 5;
}

export function afterSighting({ latest, delays }: Arrivals, sighting: Sighting): Arrivals {
  const { endsAt, now, cadence, healthy, everyMs } = sighting;
  const seen = { endsAt, seenAt: now };
  // After a pause in Vigil's own running, nobody knows when the load came.
  const watched = latest && now - latest.seenAt <= 2 * everyMs + 5 * MINUTE_MS;
  if (!watched || !healthy || endsAt <= latest.endsAt) return { latest: seen, delays };
  // Hours often come in batches, and the first of a batch has waited longest.
  const waitedFrom = cadence === "hourly" ? Math.min(endsAt, latest.endsAt + HOUR_MS) : endsAt;
  return { latest: seen, delays: [...delays, Math.max(0, now - waitedFrom)].slice(-3 * neededFor(cadence)) };
}

/** The longest recent delay, with room for a slow day. Undefined until enough loads have been seen. */
export function learnedDelay({ delays }: Arrivals, cadence: Cadence | null): number | undefined {
  if (delays.length < neededFor(cadence)) return undefined;
  const [least, most] = [Math.min(...delays), Math.max(...delays)];
  const room = cadence === "hourly" ? 30 * MINUTE_MS : HOUR_MS;
  return most + Math.max(room, Math.min(most - least, most / 2));
}
