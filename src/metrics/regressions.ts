import { BASELINE_POINTS, baselineLimits, breaches, type Limits, type Policy } from "./limits.ts";

/** One value of a metric. Times in this file are the sender's, in milliseconds since 1970. */
export interface Point {
  at: number;
  value: number;
  asOf: string | null;
}

/** A stretch in which a metric was beyond its limits, from its first bad point until a real recovery. */
export interface Regression {
  /** The first bad point that Vigil saw. It names the investigation, so it never changes. */
  trigger: Point;
  limits: Limits;
  /** Its first and last bad points. A late point can put the first before the trigger. */
  from: number;
  last: number;
  recoveredAt: number | null;
  /** It ended by lasting so long that its level became the baseline. */
  settled: boolean;
}

export interface Scan {
  regressions: Regression[];
  /** The bad points that were scanned, by the time of their regression's trigger. */
  bad: Map<number, Point[]>;
}

const HOUR_MS = 3_600_000;
/** A metric within this share of its limit has recovered only once it has stayed inside the limit for `CALM_MS`. */
const NEAR_LIMIT = 0.1;
const CALM_MS = 6 * HOUR_MS;
/** A level that has lasted this long becomes the new baseline. */
const SETTLE_MS = 30 * 24 * HOUR_MS;

/** The stretches of time, as `[from, until)`, whose points may form a baseline for a point at `until`. */
export function normalSpans(regressions: Regression[], until: number): [number, number][] {
  let spans: [number, number][] = [];
  let start = -1;
  for (const { from, recoveredAt, settled } of regressions.filter((one) => one.from < until)) {
    const end = Math.min(recoveredAt ?? until, until);
    if (settled && end < until) [spans, start] = [[], from];
    else [spans, start] = [[...spans, [start, from]], end];
  }
  return [...spans, [start, until]];
}

function limitsFor(value: number, history: number[], { fixed, direction }: Policy): Limits | null {
  if (fixed) return fixed;
  // Limits never lie inside the history's range, so most points need no more than this.
  const extreme = history.every((other) => other < value) || history.every((other) => other > value);
  return extreme ? baselineLimits(history, direction) : null;
}

/**
 * Finds regressions by event time, so that points give the same answer together as one by one. `points` is sorted, and
 * holds every point from `since` on; those before it have been judged, and serve only as history. A regression that is
 * `known` is never found again under another trigger, whatever arrives late or twice.
 */
export function scan(points: Point[], since: number, known: Regression[], policy: Policy): Scan {
  const regressions = known.filter(({ recoveredAt }) => recoveredAt !== null && recoveredAt < since);
  const ahead = known.slice(regressions.length).map((regression) => ({ ...regression }));
  const bad = new Map<number, Point[]>();
  const spans = normalSpans(known, since);
  const past = points.filter(({ at }) => at < since);
  let history = past
    .filter(({ at }) => spans.some(([from, until]) => at >= from && at < until))
    .slice(-BASELINE_POINTS)
    .map(({ value }) => value);
  let open: Regression | undefined;
  const limitsOf = (regression: Regression): Limits => policy.fixed ?? regression.limits;
  const isNew = (regression: Regression): boolean => !known.some(({ trigger }) => trigger.at === regression.trigger.at);

  const enter = (next: Regression): Regression => {
    if (open && open.recoveredAt === null && isNew(open)) {
      regressions.pop();
      next.from = open.from;
    } else if (open) open.recoveredAt = Math.min(open.recoveredAt ?? next.from, next.from);
    regressions.push(next);
    return next;
  };
  const hasRecovered = (regression: Regression, index: number, at: number): boolean => {
    const latest = points.slice(Math.max(0, index + 1 - policy.recoverAfter), index + 1);
    if (latest.length < policy.recoverAfter || latest.some((point) => point.at <= regression.last)) return false;
    return (
      at - regression.last >= CALM_MS || !latest.some(({ value }) => breaches(limitsOf(regression), value, NEAR_LIMIT))
    );
  };

  for (let index = past.length; index < points.length; index++) {
    const point = points[index] as Point;
    const { at, value } = point;
    while (ahead[0] && ahead[0].from <= at) open = enter(ahead.shift() as Regression);
    if (open && open.recoveredAt !== null && open.recoveredAt < at) open = undefined;
    const limits = open ? limitsOf(open) : limitsFor(value, history, policy);
    const settles = open && !policy.fixed && at - open.from >= SETTLE_MS;

    if (limits && breaches(limits, value) && !settles) {
      open ??= enter({ trigger: point, limits, from: at, last: at, recoveredAt: null, settled: false });
      // A late bad point shows that what passed for a recovery was not one.
      if (at > open.last) Object.assign(open, { last: at, recoveredAt: null });
      if (!bad.get(open.trigger.at)?.push(point)) bad.set(open.trigger.at, [point]);
      continue;
    }
    if (open && (settles || open.recoveredAt === at || hasRecovered(open, index, at))) {
      const { from } = open;
      Object.assign(open, { recoveredAt: at, settled: Boolean(settles) });
      if (settles) history = points.flatMap((one, n) => (n < index && one.at >= from ? one.value : []));
      open = undefined;
    }
    if (!open) history = [...history.slice(1 - BASELINE_POINTS), value];
  }
  for (const next of ahead) open = enter(next);
  return { regressions, bad };
}

/** The date that a point is about: its `asOf`, or else the UTC date of its timestamp. */
export function dayOfPoint({ at, asOf }: Point): string {
  return asOf ?? new Date(at).toISOString().slice(0, 10);
}
