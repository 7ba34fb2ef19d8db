import type { Baseline } from "./baseline.ts";
import type { CheckContext, Detection } from "./detectors/detector.ts";

const REMEMBERED_FAULTS = 20;

/** The baseline to store after a check. It is updated while the table passes, and frozen otherwise. */
export function nextBaseline(
  context: CheckContext,
  status: "pass" | "fail" | "unknown",
  failures: Detection[],
): Baseline {
  const { table, inputs, observation, baseline: old } = context;
  const { fault, pastFaults = [], accepted = null } = old ?? {};
  const total = table.isStatic ? table.probe.total : null;
  const learned: Baseline = {
    version: 2,
    timeColumn: table.survey.time?.column ?? null,
    rhythm: table.ownSchedule,
    periods: table.periods.length,
    inputs: inputs.map(({ urn }) => urn),
    accepted,
    pastFaults,
  };
  if (status === "unknown") return old ?? learned;
  if (status === "pass") {
    const past = [...pastFaults, ...(fault ? [{ since: fault.since, through: fault.through }] : [])];
    // A long outage would otherwise teach the guard that the table loads irregularly.
    const hadFaults = past.some(({ through }) => through > table.today - table.historyDays);
    const rhythm =
      old && hadFaults && table.ownSchedule.cadence !== table.schedule.cadence ? old.rhythm : table.ownSchedule;
    return { ...learned, rhythm, pastFaults: past.slice(-REMEMBERED_FAULTS), ...(total && { snapshot: total }) };
  }

  const { recomputation } = observation;
  const compared = recomputation && !("why" in recomputation) ? recomputation : undefined;
  const dated = failures.flatMap(({ days }) => days ?? []);
  const heldTo = failures.some(({ finding }) => finding.deploy) ? compared?.earlier?.sql : undefined;
  const original = failures.find((failure) => failure.original)?.original;
  return {
    ...(old ?? learned),
    fault: {
      since: Math.min(fault?.since ?? table.today, ...dated.map(({ since }) => since)),
      through:
        dated.length > 0 ? Math.max(...dated.map(({ through }) => through)) : (fault?.through ?? table.today - 1),
      judgedDays: compared?.judgedDays ?? table.recentDays,
    },
    ...(heldTo && { heldTo }),
    ...(original && { original }),
  };
}
