import { afterEach, expect, vi } from "vitest";
import { useStack } from "../support/stack.ts";
import { marksOn, post, taxiFleet } from "./taxi.ts";

export const soon = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });

/** The built daemon, a sandbox and a fleet of taxi pipelines, shared by the tests of one file. */
export function useTaxis({ sandbox, settings } = {}) {
  const fleet = taxiFleet();
  const stack = useStack({ sandbox, settings: { ...fleet.settings, ...settings } });
  const diagnoses = async (model) => (await stack.call("diagnoses", { model })).diagnoses;
  // Guards left running would slow every later test.
  afterEach(async () => {
    for (const { tableUrn } of (await stack.call("guards")).guards) await stack.call("removeGuard", { urn: tableUrn });
  });
  return Object.assign(stack, {
    fleet,
    diagnoses,
    pipeline: (staging, options) => fleet.pipeline(stack.gms, staging, options),
    async send(...points) {
      for (const point of points) await post(stack.daemon, "/api/metrics", point);
    },
    marks: (table) => marksOn(stack.gms, table),
    /** Waits until DataHub shows these marks on a table, and returns all of its marks. */
    shows: (table, wanted) =>
      soon(async () => {
        const marks = await marksOn(stack.gms, table);
        expect(marks).toMatchObject(wanted);
        return marks;
      }),
    /** Waits until a model's diagnoses are these, and returns them. */
    lists: (model, wanted) =>
      soon(async () => {
        const listed = await diagnoses(model);
        expect(listed).toMatchObject(wanted);
        return listed;
      }),
    /** Guards never let a daemon go quiet, so this waits only for metrics and diagnoses. */
    judged: () =>
      soon(async () => {
        const { queues } = await stack.call("status");
        const busy = queues.filter(
          ({ handler, waiting, active }) => /metrics|^diagnose$/.test(handler) && waiting + active > 0,
        );
        expect(busy).toEqual([]);
      }),
  });
}
