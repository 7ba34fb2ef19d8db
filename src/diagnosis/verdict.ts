import { sortBy } from "es-toolkit";
import { entityTypeOf, nameOf } from "../datahub/urn.ts";
import { assignBlame, type BlameFacts, type TableJudgement } from "./blame.ts";
import { chartedFindings, chartOf } from "./chart.ts";
import { ACCEPTED } from "./check.ts";
import { confidenceInAllClear, confidenceInFault } from "./confidence.ts";
import { changesIn } from "./data-changes.ts";
import type { CheckContext } from "./detectors/detector.ts";
import type { DataChange, Diagnosis, Fault, HopEvidence } from "./diagnosis.ts";
import { formatDue } from "./due.ts";
import { contextOf } from "./facts.ts";
import { featuresReached, propagate, reachesSubject } from "./lineage/impact.ts";
import { pathTo, reach } from "./lineage/reach.ts";
import type { Hop, Lineage } from "./lineage/upstream.ts";
import { nextStepOf, summaryOf } from "./summary.ts";

type State = Pick<HopEvidence, "state" | "why" | "configure">;

const WITHOUT_DATA: Record<Exclude<Hop["kind"], "table">, State> = {
  "pass-through": { state: "pass-through", why: "has no data of its own", configure: null },
  removed: { state: "pass-through", why: "is deleted in DataHub, and was not followed", configure: null },
  replaced: { state: "pass-through", why: "leads to no table, so the model's link is used instead", configure: null },
  boundary: { state: "boundary", why: "lies outside the warehouse, and was not verified", configure: null },
  gap: {
    state: "unprobed",
    why: "lineage does not say which table it comes from",
    configure: null,
  },
};

function stateOf({ check, faults, symptoms, uncertainty }: TableJudgement): State {
  const [finding] = [...faults, ...symptoms].map((found) => found.finding);
  if (finding) return { state: faults.length > 0 ? "culprit" : "symptom", why: finding.description, configure: null };
  if (uncertainty) return { state: "unprobed", why: uncertainty.why, configure: uncertainty.configure };
  const facts = [
    check.cadence,
    check.latestPeriod && `loaded through ${check.latestPeriod.date}`,
    check.method === "recomputation" && "matches its SQL",
    check.accepted && ACCEPTED,
  ];
  return { state: "sound", why: facts.filter(Boolean).join(", "), configure: null };
}

/** The changes at sound roots that reach the subject: ongoing ones first, then recent ones, then the strongest. */
function changesAtRoots(lineage: Lineage, roots: CheckContext[]): DataChange[] {
  const reaches = ({ urn, column }: DataChange): boolean =>
    reachesSubject(
      lineage,
      propagate(
        lineage.tables,
        urn,
        column === null ? { rows: "missing", columns: [] } : { rows: null, columns: [column] },
      ),
    );
  const found = roots.flatMap(changesIn).filter(({ change }) => reaches(change));
  return sortBy(found, [
    ({ change }) => Number(!change.ongoing),
    ({ isRecent }) => Number(!isRecent),
    ({ strength }) => -Math.round(strength * 100),
  ]).map(({ change }) => change);
}

/**
 * Builds the diagnosis from the tables' judgements. It is pure, so the same evidence gives the same bytes. A `brief`
 * diagnosis has no charts and looks for no changes in the data.
 */
export function buildDiagnosis(
  lineage: Lineage,
  facts: BlameFacts,
  judgements: Map<string, TableJudgement>,
  { brief = false } = {},
): Diagnosis {
  const { subject, hops, tables, truncated } = lineage;
  const contexts = new Map(
    (brief ? [] : tables).flatMap((table) => {
      const context = contextOf(table, facts);
      return "why" in context ? [] : [[table.urn, context] as const];
    }),
  );
  const upstreams = new Map(hops.map((hop) => [hop.urn, hop.upstreams]));
  const paths = reach([subject], (urn) => upstreams.get(urn) ?? []);

  const evidence = hops.map(({ urn, kind, depth }): HopEvidence => {
    const [judgement, context] = [judgements.get(urn), contexts.get(urn)];
    const { check, faults = [], symptoms = [], causedBy = [], notes = [] } = judgement ?? {};
    return {
      urn,
      name: nameOf(urn),
      type: entityTypeOf(urn),
      depth,
      ...(judgement ? stateOf(judgement) : WITHOUT_DATA[kind as keyof typeof WITHOUT_DATA]),
      cadence: check?.cadence ?? null,
      timeColumn: check?.timeColumn ?? null,
      ...(check?.unjudgedDay && { unjudgedFrom: check.unjudgedDay.date }),
      findings: chartedFindings(context, [...faults, ...symptoms]),
      periods: context ? chartOf(context.table) : [],
      causedBy: faults.length > 0 ? [] : causedBy,
      method: check?.method ?? null,
      notes,
      accepted: check?.accepted ?? false,
    };
  });
  const inState = (state: HopEvidence["state"]): string[] =>
    evidence.filter((hop) => hop.state === state).map(({ urn }) => urn);
  const [unprobed, unverified] = [inState("unprobed"), inState("boundary")];

  const faults = tables.flatMap(({ urn, inputs, gaps }): Fault[] => {
    const found = judgements.get(urn)?.faults ?? [];
    if (!found[0]) return [];
    const { strength: _, ...finding } = found[0].finding;
    // A difference from its own SQL is the table's doing, whatever its inputs hold.
    const unverifiedInputs = found[0].recomputed
      ? []
      : [...inputs, ...gaps].filter((input) => unprobed.includes(input));
    const confidence = confidenceInFault(found[0].finding, unverifiedInputs.length);
    const features = featuresReached(
      lineage,
      found.map(({ impactByTable }) => impactByTable),
    );
    return [{ urn, ...finding, owners: [], confidence, chain: pathTo(urn, paths), unverifiedInputs, features }];
  });
  const ranked = sortBy(faults, [({ confidence }) => -confidence, ({ since }) => since ?? "", ({ urn }) => urn]);
  // The walk may have stopped below the real cause, so nothing that it found is blamed.
  const culprit = truncated ? undefined : ranked[0];
  const isSoundRoot = ({ table, inputs }: CheckContext): boolean =>
    inputs.length === 0 && inState("sound").includes(table.urn);
  const changes = changesAtRoots(lineage, [...contexts.values()].filter(isSoundRoot));
  const current = changes.find(({ ongoing }) => ongoing);
  const cleared = !truncated && unprobed.length === 0 && tables.length > 0;

  const diagnosis: Diagnosis = {
    verdict: culprit ? "pipeline_failure" : cleared ? "real_world_anomaly" : "inconclusive",
    culpritUrn: culprit?.urn ?? null,
    failureClass: culprit?.failureClass ?? null,
    column: culprit?.column ?? null,
    lagDays: culprit?.lagDays ?? null,
    confidence: culprit?.confidence ?? (cleared ? confidenceInAllClear(current !== undefined, unverified.length) : 0),
    summary: "",
    nextStep: "",
    subjectUrn: subject,
    asOf: formatDue(facts.due),
    chain: pathTo(culprit?.urn ?? (cleared ? current?.urn : unprobed[0]) ?? subject, paths),
    culprit: culprit ?? null,
    otherFaults: culprit ? ranked.slice(1) : [],
    symptoms: inState("symptom"),
    unprobed,
    unverified,
    changes,
    affectedFeatures: culprit?.features ?? [],
    deployments: lineage.deployments,
    ...(lineage.serving && { serving: lineage.serving }),
    otherModels: [],
    truncated,
    evidence,
    edges: hops.flatMap(({ urn, upstreams }) => upstreams.map((upstream) => ({ upstream, downstream: urn }))),
  };
  return { ...diagnosis, summary: summaryOf(diagnosis), nextStep: nextStepOf(diagnosis) };
}

/** Assigns blame and builds the diagnosis, without reading anything again. */
export function decide(
  lineage: Lineage,
  facts: BlameFacts,
  options?: { brief: boolean },
): { diagnosis: Diagnosis; judgements: Map<string, TableJudgement> } {
  const judgements = assignBlame(lineage, facts);
  return { diagnosis: buildDiagnosis(lineage, facts, judgements, options), judgements };
}
