import { isEqual, omit, uniq } from "es-toolkit";
import { entityOf } from "../../datahub/urn.ts";
import { checkFindings } from "../checks/model.ts";
import { type Memory, memoryStatus } from "../model.ts";
import { CatalogView } from "../rules/catalog-view.ts";
import { remarks } from "../rules/differences.ts";
import { type Finding, identityOf, worstFirst } from "../rules/finding.ts";
import { informed, isUnverifiable } from "../rules/missing-information.ts";
import { dependencyOf, surroundingsOf } from "../rules/reach.ts";
import { findingsFor } from "../rules/verdict.ts";
import type { Doubt } from "../store/doubts.ts";
import { type Baseline, deprecatedEntries, entryFor, type SnapshotSources, snapshotIn } from "./baseline.ts";
import type { SchemaHistory } from "./schema-history.ts";
import type { SqlEdits } from "./sql-edits.ts";

/** Everything that was read for a validation. Nothing in this file reads more. */
export interface Facts extends SnapshotSources {
  history: Pick<SchemaHistory, "since" | "failures">;
  sql: SqlEdits;
  doubts: ReadonlyMap<string, Doubt[]>;
  now: number;
}

/** The part of a verdict that all memories with the same dependencies and baseline share. */
export type Assessment = Pick<Memory, "baseline" | "alsoWatched" | "findings" | "notes" | "escalateTo"> & {
  /** Whether an earlier finding must stand because the catalog can no longer show it either way. */
  isUnverifiable(finding: Finding): boolean;
};

const MAX_NOTES = 10;

type Dependent = Pick<Memory, "dependsOn" | "baseline">;

function viewOfBaseline(baseline: Baseline, sources: SnapshotSources): CatalogView {
  return new CatalogView(Object.keys(baseline).flatMap((urn) => snapshotIn(baseline, urn, sources) ?? []));
}

export function findingsAgainst(
  { dependsOn, baseline }: Dependent,
  facts: Facts,
  before = viewOfBaseline(baseline, facts),
): Finding[] {
  const { catalog, history } = facts;
  const dependencies = dependsOn.map(dependencyOf);
  // Most validations find every entity as it was, and then only Timeline and the columns could have anything to add.
  const changed = (urn: string): boolean =>
    !before.get(urn) ||
    before.get(urn) !== catalog.view.get(urn) ||
    history.since(urn, baseline[urn]?.watermark).length > 0;
  const deprecated = Object.keys(deprecatedEntries(dependsOn, catalog));
  if (![...dependencies.map(({ entity }) => entity), ...deprecated, ...Object.keys(baseline)].some(changed)) return [];
  const now = informed(catalog.view, before);
  const evidence = {
    before,
    now,
    sql: facts.sql.evidenceFor(baseline, now.view),
    pastOf: (dataset: string) => history.since(dataset, baseline[dataset]?.watermark),
    noticedAt: facts.now,
  };
  return dependencies.flatMap((dependency) => findingsFor(dependency, evidence));
}

export function assess({ dependsOn, baseline: saved }: Dependent, facts: Facts): Assessment {
  const { catalog, history } = facts;
  const dependencies = dependsOn.map(dependencyOf);
  const direct = uniq(dependencies.map(({ entity }) => entity));
  const baseline = Object.keys(saved).length > 0 ? saved : deprecatedEntries(dependsOn, catalog);
  const before = viewOfBaseline(baseline, facts);
  const findings = findingsAgainst({ dependsOn, baseline }, facts, before);
  const wholeTables = dependencies.flatMap(({ entity, column }) =>
    column === null ? catalog.view.twinsOf(entity) : [],
  );
  const notes = wholeTables.flatMap((urn) => {
    const [was, is] = [before.get(urn), catalog.view.get(urn)];
    return was && is && was !== is ? remarks(was, is) : [];
  });

  // The watched set follows lineage as it is now, and keeps what the baseline drew on, so that its return is seen.
  const owners = catalog.ownersOf(direct);
  const watched = uniq([catalog.view, before].flatMap((view) => [...surroundingsOf(dependencies, view).entities]));
  const next: Baseline = {};
  for (const urn of watched.toSorted()) {
    const entry = entryFor(urn, baseline, dependencies, facts);
    const stamp = direct.includes(urn) && !history.failures.has(urn) && catalog.states.get(urn)?.stamps.schemaMetadata;
    if (entry) next[urn] = stamp ? { ...entry, watermark: { time: stamp.time, version: stamp.version } } : entry;
  }
  // A test of uniqueness may be all that shows an edit to be harmless.
  const tests = facts.sql.anyIn(baseline)
    ? watched.flatMap((urn) => catalog.view.testsOf(urn)).map(({ urn }) => urn)
    : [];
  const reachable = (owner: string): boolean => {
    const state = catalog.states.get(owner);
    return !state?.suspended && state?.snapshot.state !== "soft-deleted";
  };
  return {
    baseline: next,
    alsoWatched: uniq([...watched, ...owners, ...tests].filter((urn) => !next[urn])).sort(),
    findings: worstFirst(findings),
    notes: uniq(notes).slice(0, MAX_NOTES),
    escalateTo: owners.filter(reachable),
    isUnverifiable: (finding) => isUnverifiable(finding, catalog.view, before),
  };
}

function incidentFindings({ dependsOn, dismissed }: Memory, doubts: Facts["doubts"]): Finding[] {
  return dependsOn.flatMap((dependency) =>
    (doubts.get(entityOf(dependency)) ?? [])
      .filter(({ incident }) => !dismissed.includes(incident))
      .map(({ incident, culprit, summary, time }): Finding => {
        const relation = culprit === entityOf(dependency) ? "self" : "upstream";
        const unattributed = { column: null, actor: null, grade: null };
        return {
          kind: "incident",
          status: "SUSPECT",
          lasting: false,
          relation,
          dependency,
          urn: culprit,
          before: incident,
          after: summary,
          time,
          ...unattributed,
        };
      }),
  );
}

/** A memory with an assessment applied. A cause that it already knew keeps its first author and date. */
export function judged(
  memory: Memory,
  { isUnverifiable, ...assessment }: Assessment,
  { doubts, now }: Pick<Facts, "doubts" | "now">,
): Memory {
  const found = [...assessment.findings, ...incidentFindings(memory, doubts), ...checkFindings(memory, now)];
  const standing = new Set(found.map(identityOf));
  const kept = memory.findings.filter(
    (finding) => finding.lasting || standing.has(identityOf(finding)) || isUnverifiable(finding),
  );
  const escalateTo = assessment.escalateTo.length > 0 ? assessment.escalateTo : [memory.recordedBy];
  return { ...memory, ...assessment, findings: worstFirst([...kept, ...found]), escalateTo };
}

/** Whether anything but watermarks differs. Only then is DataHub written to. */
export function differsMaterially(before: Memory, after: Memory): boolean {
  const essence = (memory: Memory): unknown => [
    omit(memory, ["baseline"]),
    Object.entries(memory.baseline).map(([urn, { fingerprint }]) => [urn, fingerprint]),
  ];
  return !isEqual(essence(before), essence(after));
}

/** Dates a change, and counts it if it changes the status. */
export function stamped(before: Memory, after: Memory, now: number): Memory {
  if (memoryStatus(before) === memoryStatus(after)) return { ...after, validatedAt: now };
  return { ...after, validatedAt: now, statusAt: now, transitions: before.transitions + 1 };
}
