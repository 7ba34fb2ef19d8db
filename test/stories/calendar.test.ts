import { expect, it, onTestFinished, vi } from "vitest";
import { narrate } from "../../src/cli/demo-text.ts";
import { startDemo } from "../../src/demo/demo.ts";
import { scratchFolder } from "../support/vigil.ts";
import { expectAllStories, play } from "./expected.ts";

// One of each weekday. The embedded ledger reads the same clock.
it.each([
  ["a Monday, just after midnight", "2029-01-01T00:00:05Z"],
  ["a Tuesday that turns into a Wednesday", "2028-02-29T23:59:58Z"],
  ["a Wednesday morning", "2027-11-10T06:00:00Z"],
  ["a Thursday noon", "2027-07-15T12:00:00Z"],
  ["a Friday evening", "2027-12-31T21:00:00Z"],
  ["a Saturday night", "2030-06-01T23:30:00Z"],
  ["a Sunday on which clocks change", "2027-03-28T01:30:00Z"],
])("tells the stories on %s", { timeout: 180_000 }, async (_, time) => {
  const demo = await startDemo(scratchFolder());
  // A write that was left unindexed would wait for its date to come round.
  onTestFinished(() => demo.stop().then(demo.gms.settle).finally(vi.useRealTimers));
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(time), shouldAdvanceTime: true });
  const acts = await play(demo);
  expectAllStories(acts);
  expect(acts.map(narrate).join()).not.toMatch(/undefined|NaN|\[object/);
});
