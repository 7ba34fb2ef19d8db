import { range, uniq } from "es-toolkit";
import { RECOMPUTATION } from "../thresholds.ts";

export interface LagSearch {
  /** The distance between the table and an on-time build. */
  onTime: number;
  /** If its guard is already failing, the lag that the fault would have by now. It is tried first. */
  known?: number;
  /** Tries every lag. Each try is a query, so otherwise the search ends once a longer lag stops helping. */
  thorough: boolean;
}

/** The lag in days at which a build matches a table with no periods, if there is one. */
export async function searchLag(
  { onTime, known = 0, thorough }: LagSearch,
  distanceAt: (days: number) => Promise<number>,
): Promise<number | undefined> {
  const { staleFit, least, leastInWhole, longestLag, quietDays } = RECOMPUTATION;
  // Sums over windows go up and down from day to day, so the distance need not fall on the way to the true lag.
  const triesAll = thorough && onTime >= least;
  let best = { days: 0, distance: onTime };
  for (const days of uniq([known, ...range(1, longestLag + 1)]).filter((lag) => lag >= 1)) {
    const distance = await distanceAt(days);
    const hasStoppedHelping = distance > best.distance || days > best.days + quietDays;
    if (distance < best.distance) best = { days, distance };
    if (distance * staleFit < leastInWhole || (hasStoppedHelping && !triesAll && days !== known)) break;
  }
  return best.distance * staleFit < onTime ? best.days : undefined;
}
