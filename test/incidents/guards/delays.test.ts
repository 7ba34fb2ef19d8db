import { expect, test } from "vitest";
import { afterObservation, learnedDelay, NO_ARRIVALS } from "../../../src/incidents/load-delays.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

/** Yesterday's load was missing at one time after its day ended, and there at another. */
function seen(arrivals, missingAt, presentAt, reliable = true) {
  const before = { ...arrivals, latest: { endsAt: 0, seenAt: DAY + missingAt } };
  return afterObservation(before, { endsAt: DAY, now: DAY + presentAt, cadence: "daily", reliable });
}

test("the delay is the longest recent one, plus an hour or their spread", () => {
  const after = (...hours) => learnedDelay({ latest: null, delays: hours.map((hour) => hour * HOUR) }, "daily");
  expect([after(6, 6, 6, 6), after(6, 6, 6, 6, 6), after(6, 6, 8, 6, 6)]).toEqual([undefined, 7 * HOUR, 10 * HOUR]);
});

test("a first load that was found in a wide step only says where to look for the next", () => {
  expect(seen(NO_ARRIVALS, 4 * HOUR, 8 * HOUR)).toMatchObject({ delays: [], roughDelay: 5 * HOUR });
  expect(seen(NO_ARRIVALS, 5 * HOUR, 6 * HOUR).delays).toEqual([6 * HOUR]);
});

test("a load that is there at the first look can shorten the delay, and cannot lengthen it", () => {
  const known = { delays: [6 * HOUR] };
  expect(seen(known, -HOUR, 5 * HOUR).delays).toEqual([6 * HOUR, 5 * HOUR]);
  expect(seen(known, -HOUR, 9 * HOUR).delays).toEqual([6 * HOUR, 6 * HOUR]);
});

test("nothing is learned from a load that was late, or that came while Vigil was down", () => {
  expect(seen({ delays: [6 * HOUR] }, 5 * HOUR, 20 * HOUR, false).delays).toEqual([6 * HOUR]);
});

test("hours that arrive in a batch are timed from the first of them", () => {
  const before = { latest: { endsAt: 0, seenAt: 6 * HOUR }, delays: [] };
  const observation = { endsAt: 6 * HOUR, now: 6 * HOUR + 15 * MINUTE, cadence: "hourly", reliable: true };
  expect(afterObservation(before, observation).delays).toEqual([5 * HOUR + 15 * MINUTE]);
});
