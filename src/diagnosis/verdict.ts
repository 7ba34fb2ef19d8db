import { sortBy } from "es-toolkit";
import { entityTypeOf, nameOf } from "../datahub/urn.ts";
import { type Check, checkTable, type Facts } from "./check.ts";
import { confidenceInAllClear, confidenceInFault } from "./confidence.ts";
import type { Change, Diagnosis, Fault, HopEvidence } from "./diagnosis.ts";
import { type Due, formatDue } from "./due.ts";
import { featuresReached } from "./lineage/features.ts";
import { pathTo, reach } from "./lineage/reach.ts";
import type { Hop, Lineage } from "./lineage/upstream.ts";
import { withoutStarved } from "./starved.ts";
import { summaryOf } from "./summary.ts";
import { acceptanceOf } from "./wording.ts";

type State = Pick<HopEvidence, "state" | "why" | "configure">;

const WITHOUT_DATA: Record<Exclude<Hop["kind"], "table">, State> = {
  "pass-through": { state: "pass-through", why: "has no data of its own", configure: null },
  removed: { state: "pass-through", why: "is deleted in DataHub, and was not followed", configure: null },
  boundary: { state: "boundary", why: "lies outside the warehouse, and was not verified", configure: null },
  gap: {
    state: "unprobed",
    why: "lineage does not say which table it comes from",
    configure: "record its source in DataHub",
  },
};

function stateOf(check: Check, causedBy: string[]): State {
  if (check.status === "unknown") return { state: "unprobed", why: check.why, configure: check.configure };
  if (check.status === "fail") {
    return { state: causedBy.length > 0 ? "symptom" : "culprit", why: check.finding.description, configure: null };
  }
  const loaded = check.latestPeriod ? `, loaded through ${check.latestPeriod.date}` : "";
  const accepted = acceptanceOf(check);
  return { state: "sound", why: `${check.cadence}${loaded}${accepted ? `, ${accepted}` : ""}`, configure: null };
}

/** For each faulty table, the culprits above it. A culprit has none. */
function causesOf(
  lineage: Lineage,
  checks: Map<string, Check>,
  above: (urn: string) => Set<string>,
): Map<string, string[]> {
  const depthOf = new Map(lineage.hops.map(({ urn, depth }) => [urn, depth]));
  const failing = [...checks.values()].flatMap((check) => (check.status === "fail" ? [check] : []));
  // In a cycle each is above the other, so the one that broke first is blamed, and then the one furthest away.
  const faulty = sortBy(failing, [({ finding }) => finding.since ?? "", ({ urn }) => -(depthOf.get(urn) ?? 0)]).map(
    ({ urn }) => urn,
  );
  const ancestors = new Map(faulty.map((urn) => [urn, above(urn)]));
  const outranks = (one: string, other: string): boolean =>
    one !== other &&
    Boolean(ancestors.get(other)?.has(one)) &&
    (!ancestors.get(one)?.has(other) || faulty.indexOf(one) < faulty.indexOf(other));
  const culprits = faulty.filter((urn) => !faulty.some((other) => outranks(other, urn)));
  return new Map(faulty.map((urn) => [urn, culprits.filter((culprit) => outranks(culprit, urn)).sort()]));
}

/** Movements in sound tables that no table above them shares. */
function entriesOf(checks: Map<string, Check>, above: (urn: string) => Set<string>): Change[] {
  const isQuiet = (urn: string): boolean => checks.get(urn)?.status !== "fail" && !checks.get(urn)?.changes.length;
  const entries = [...checks.values()]
    .filter(
      ({ urn, status, changes }) =>
        status === "pass" && changes.length > 0 && [...above(urn)].every((other) => other === urn || isQuiet(other)),
    )
    .flatMap(({ changes }) => changes);
  return sortBy(entries, [({ strength }) => -Math.round(strength * 100)]).map(({ change }) => change);
}

/** The verdict on a lineage whose tables have been observed. Pure: the same evidence gives the same bytes. */
export function decide(lineage: Lineage, facts: Facts): Diagnosis {
  return verdictOn(
    lineage,
    lineage.tables.map((table) => checkTable(table, facts)),
    facts.due,
  );
}

/** The same, from each table's check, in the lineage's order. */
export function verdictOn(lineage: Lineage, checked: Check[], due: Due): Diagnosis {
  const { subject, hops, truncated } = lineage;
  const tables = new Map(lineage.tables.map((table) => [table.urn, table]));
  const inputsOf = (urn: string): string[] => tables.get(urn)?.inputs ?? [];
  const above = (urn: string): Set<string> => new Set(reach(inputsOf(urn), inputsOf).keys());
  const checks = withoutStarved(new Map(checked.map((check) => [check.urn, check])), tables, above);
  const causes = causesOf(lineage, checks, above);
  const upstreams = new Map(hops.map((hop) => [hop.urn, hop.upstreams]));
  const paths = reach([subject], (urn) => upstreams.get(urn) ?? []);

  const evidence = hops.map(({ urn, kind, depth }): HopEvidence => {
    const check = checks.get(urn);
    const causedBy = causes.get(urn) ?? [];
    const state = check ? stateOf(check, causedBy) : WITHOUT_DATA[kind as keyof typeof WITHOUT_DATA];
    const { cadence = null, timeColumn = null, findings = [], periods = [] } = check ?? {};
    return {
      urn,
      name: nameOf(urn),
      type: entityTypeOf(urn),
      depth,
      ...state,
      cadence,
      timeColumn,
      findings,
      periods,
      causedBy,
    };
  });
  const inState = (state: HopEvidence["state"]): string[] =>
    evidence.filter((hop) => hop.state === state).map(({ urn }) => urn);
  const [unprobed, unverified] = [inState("unprobed"), inState("boundary")];

  const faults = inState("culprit").flatMap((urn): Fault[] => {
    const check = checks.get(urn);
    if (check?.status !== "fail") return [];
    const { strength: _, ...finding } = check.finding;
    const unverifiedInputs = [...inputsOf(urn), ...(tables.get(urn)?.gaps ?? [])].filter((input) =>
      unprobed.includes(input),
    );
    const confidence = confidenceInFault(check.finding, unverifiedInputs.length);
    const features = featuresReached(lineage, urn, check.findings);
    return [{ urn, ...finding, confidence, chain: pathTo(urn, paths), unverifiedInputs, features }];
  });
  const ranked = sortBy(faults, [({ confidence }) => -confidence, ({ since }) => since ?? "", ({ urn }) => urn]);
  // The walk may have stopped below the real cause, so nothing that it found is blamed.
  const culprit = truncated ? undefined : ranked[0];
  const changes = entriesOf(checks, above);
  const cleared = !truncated && unprobed.length === 0 && checks.size > 0;
  const entered = changes[0] ? (inputsOf(changes[0].urn).length > 0 ? "below" : "root") : "nowhere";
  const end = culprit?.urn ?? (cleared ? changes[0]?.urn : unprobed[0]) ?? subject;

  const diagnosis: Diagnosis = {
    verdict: culprit ? "pipeline_failure" : cleared ? "real_world_anomaly" : "inconclusive",
    culpritUrn: culprit?.urn ?? null,
    failureClass: culprit?.failureClass ?? null,
    column: culprit?.column ?? null,
    lagDays: culprit?.lagDays ?? null,
    confidence: culprit?.confidence ?? (cleared ? confidenceInAllClear(entered, unverified.length) : 0),
    summary: "",
    subjectUrn: subject,
    asOf: formatDue(due),
    chain: pathTo(end, paths),
    culprit: culprit ?? null,
    otherFaults: culprit ? ranked.slice(1) : [],
    symptoms: inState("symptom"),
    unprobed,
    unverified,
    changes,
    affectedFeatures: culprit?.features ?? [],
    deployments: lineage.deployments,
    otherModels: [],
    truncated,
    evidence,
    edges: hops.flatMap(({ urn, upstreams }) => upstreams.map((upstream) => ({ upstream, downstream: urn }))),
  };
  return { ...diagnosis, summary: summaryOf(diagnosis) };
}
