import { range, round } from "es-toolkit";
import { dateOf, weekdayOf } from "../base/dates.ts";

export const DAYS = 60;
/** Fares rise and fall over this many days. The storm comes one cycle before the last day, when they rise as fast. */
const CYCLE = 28;
const SWING = 0.09;
const TRIPS_BY_WEEKDAY = [180, 190, 195, 205, 225, 230, 185];
/** A storm halves the number of trips, and slow traffic raises the fare per mile. */
const STORM = { trips: 0.5, fares: 1.041 };

export type Trip = [id: number, pickupAt: string, miles: number, fare: number];

/** Numbers in [0, 1) that depend on the seed alone: the Lehmer generator. */
export function seeded(seed: number): () => number {
  let state = 1 + ((seed * 2_654_435 + 40_503) % 2_147_483_646);
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

export const stormDayOf = (lastDay: number): number => lastDay - CYCLE;

/** Sixty days of trips, through `lastDay`. */
export function generateTrips(lastDay: number, seed = 1): Trip[] {
  const random = seeded(seed);
  const within = (share: number): number => 1 + share * (2 * random() - 1);
  let id = 0;
  return range(lastDay - DAYS + 1, lastDay + 1).flatMap((day) => {
    const weather = day === stormDayOf(lastDay) ? STORM : { trips: 1, fares: 1 };
    const perMile = 4 * (1 + SWING * Math.sin((2 * Math.PI * (day - lastDay + 1)) / CYCLE)) * weather.fares;
    const count = Math.round((TRIPS_BY_WEEKDAY[weekdayOf(day)] as number) * within(0.04) * weather.trips);
    return range(count).map((n): Trip => {
      const time = new Date(((n + random()) / count) * 86_399_000).toISOString().slice(11, 19);
      const miles = round(3 * within(0.6), 2);
      return [++id, `${dateOf(day)} ${time}`, miles, round(miles * perMile * within(0.03), 2)];
    });
  });
}
