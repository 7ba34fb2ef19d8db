import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Priorities } from "../../src/jobs/priorities.ts";

// Fake timers do not reach this module of Node's.
vi.mock("node:timers/promises", () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const pass = (ms) => vi.advanceTimersByTimeAsync(ms);
const lasting = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function replica() {
  const state = { backlog: false, started: [] };
  const priorities = new Priorities({
    urgent: [
      { handler: "judge", lingerMs: 50 },
      { handler: "diagnose", lingerMs: 300 },
    ],
    metrics: "judge",
    bulk: ["revalidate"],
    hasBacklog: () => state.backlog,
  });
  const intake = priorities.over({
    accept: async ({ metrics }) => void state.started.push(metrics.length > 0 ? "metrics" : "changes"),
  });
  return Object.assign(state, {
    job(handler, { keys = 1, ms = 0 } = {}) {
      const run = async (_, pause) => {
        await pause?.();
        state.started.push(handler);
        await lasting(ms);
      };
      void priorities.runJob(handler, async () => Array(keys).fill("key"), run);
    },
    changes: () => void intake.accept({ changes: [{}], metrics: [] }),
    metrics: () => void intake.accept({ changes: [], metrics: [{}] }),
  });
}

test("bulk jobs wait for a backlog, and no other work does", async () => {
  const vigil = Object.assign(replica(), { backlog: true });
  vigil.job("revalidate");
  vigil.job("publish");
  await pass(5000);
  expect(vigil.started).toEqual(["publish"]);
  vigil.backlog = false;
  await pass(20);
  expect(vigil.started).toEqual(["publish", "revalidate"]);
});

test("a backlog that never ends leaves bulk jobs a third of the time", async () => {
  const vigil = Object.assign(replica(), { backlog: true });
  let prompt = 0;
  for (let second = 0; second < 60; second++) {
    vigil.job("revalidate");
    await pass(100);
    if (vigil.started.length === second + 1) prompt++;
    expect(vigil.started.length).toBeGreaterThanOrEqual(second + 1 - 10);
    await pass(900);
  }
  expect(prompt).toBe(20);
});

test("a backlog waits from a metric until its diagnosis has had time to be published", async () => {
  const vigil = Object.assign(replica(), { backlog: true });
  vigil.metrics();
  vigil.changes();
  await pass(20);
  vigil.job("judge", { ms: 100 });
  await pass(120);
  vigil.job("diagnose", { ms: 500 });
  await pass(750);
  expect(vigil.started).toEqual(["metrics", "judge", "diagnose"]);
  await pass(100);
  expect(vigil.started.at(-1)).toBe("changes");
});

test("a live change never waits for a diagnosis, and a large job waits two seconds at most", async () => {
  const vigil = replica();
  vigil.job("diagnose", { ms: 600_000 });
  vigil.changes();
  vigil.job("revalidate", { keys: 100 });
  vigil.job("revalidate");
  await pass(1900);
  expect(vigil.started.toSorted()).toEqual(["changes", "diagnose", "revalidate"]);
  await pass(200);
  vigil.job("revalidate", { keys: 100 });
  await pass(0);
  expect(vigil.started).toHaveLength(5);
});

test("a stream of metrics neither stops the consumer nor uses up a diagnosis's turn", async () => {
  const vigil = Object.assign(replica(), { backlog: true });
  const accepted = () => vigil.started.filter((name) => name === "changes").length;
  vigil.job("judge", { ms: 600_000 });
  vigil.changes();
  await pass(2100);
  expect(accepted()).toBe(1);
  vigil.job("diagnose", { ms: 500 });
  vigil.changes();
  await pass(500);
  expect(accepted()).toBe(1);
  await pass(400);
  expect(accepted()).toBe(2);
});
