import { afterEach, vi } from "vitest";
import { parseMetricPoint } from "../../src/events/metrics.ts";
import { shown } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";
import { usePostgres as useSuitePostgres } from "../support/suite-postgres.ts";

export const [HOUR, DAY] = [3_600_000, 86_400_000];

/** A channel makes Vigil stage its notices. Nothing is sent, because no job runs unless a test runs it. */
const NOTIFICATIONS = { webhook: { url: "http://127.0.0.1:9", secret: `whsec_${"A".repeat(44)}` } };

/** Moves the clock that Vigil reads. Timers keep their real pace. */
export function setClock(time) {
  vi.useRealTimers();
  vi.useFakeTimers({ toFake: ["Date"], now: time, shouldAdvanceTime: true });
}

/** A Postgres for the tests of one file, which also get their real clock back after each test. */
export function usePostgres() {
  afterEach(() => void vi.useRealTimers());
  return useSuitePostgres();
}

/** Vigil with no daemon, so that a test chooses the order in which its jobs run. */
export async function steppedVigil(postgres, fleet) {
  const settings = { ...fleet.settings, guards: {}, notifications: NOTIFICATIONS };
  const vigil = await idleVigil(postgres, { settings });
  const { incidents, ledger, outbox, gms } = vigil;
  const { signal } = new AbortController();
  const take = async (handler) =>
    (await ledger.query("delete from due_work where handler = $1 returning key", [handler])).map(({ key }) => key);
  const publish = async () => outbox.publish(await take("publish-outbox"));

  /** Runs each queued diagnosis, however far off. One that is early for its recheck queues itself again. */
  async function diagnose() {
    for (const _ of [1, 2]) for (const id of await take("diagnose")) await incidents.investigate(id, signal);
    await publish();
  }
  async function receive(events) {
    for (const model of new Set(await incidents.recordMetrics(events))) await incidents.judge(model);
    await diagnose();
  }
  return {
    ...vigil,
    diagnose,
    receive,
    send: (...points) => receive(points.map((point) => parseMetricPoint(point))),
    runGuards: (...tables) => incidents.runGuards(tables).then(diagnose),
    /** One round of the guards' schedule. */
    async tick() {
      await incidents.scheduleGuards();
      await incidents.runDueGuards(await take("run-guards"));
      await diagnose();
    },
    sweep: () => incidents.sweep(signal).then(diagnose),
    prune: (before) => incidents.pruneHistory(before).then(publish),
    diagnoses: async (model) => (await incidents.diagnoses({ model, limit: 1000, offset: 0 })).diagnoses,
    guards: async () => (await incidents.guards({ limit: 1000, offset: 0 })).guards,
    notices: () => ledger.query("select event, reason from notices order by position"),
    reports: () => gms.urns("document").filter((urn) => urn.includes("vigil-report")),
    /** The reports that DataHub still publishes. */
    served: () =>
      gms.urns("document").filter((urn) => urn.includes("vigil-report") && shown(gms, urn).status !== "EXPIRED"),
  };
}
