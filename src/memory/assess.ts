import { isEqual, omit, uniq } from "es-toolkit";
import { entityOf } from "../datahub/urn.ts";
import { type Baseline, type Catalog, deprecatedEntries, entryFor, snapshotIn } from "./baseline.ts";
import { checkFindings } from "./checks/model.ts";
import { type Memory, memoryStatus } from "./memory.ts";
import { remarks } from "./rules/differences.ts";
import { type Finding, identityOf, worstFirst } from "./rules/finding.ts";
import { informed } from "./rules/missing-information.ts";
import { dependencyOf, surroundingsOf } from "./rules/reach.ts";
import { findingsFor } from "./rules/verdict.ts";
import { World } from "./rules/world.ts";
import type { SchemaHistory } from "./schema-history.ts";
import type { SqlEdits } from "./sql-edits.ts";

/** An open incident, as it bears on one entity at or below its culprit. */
export interface Doubt {
  incident: string;
  culprit: string;
  summary: string;
  time: number;
}

/** Everything that was read for a validation. Nothing in this file reads more. */
export interface Facts extends Catalog {
  history: Pick<SchemaHistory, "since" | "failures">;
  sql: SqlEdits;
  doubts: ReadonlyMap<string, Doubt[]>;
  now: number;
}

/** The part of a verdict that all memories with the same dependencies and baseline share. */
export type Assessment = Pick<Memory, "baseline" | "alsoWatched" | "findings" | "notes" | "escalateTo">;

const MAX_NOTES = 10;

type Footing = Pick<Memory, "dependsOn" | "baseline">;

function worldOf(baseline: Baseline, catalog: Catalog): World {
  return new World(Object.keys(baseline).flatMap((urn) => snapshotIn(baseline, urn, catalog) ?? []));
}

export function findingsAgainst(
  { dependsOn, baseline }: Footing,
  facts: Facts,
  before = worldOf(baseline, facts),
): Finding[] {
  const { survey, history } = facts;
  const dependencies = dependsOn.map(dependencyOf);
  // Most validations find every entity as it was, and then only Timeline and the columns could have anything to add.
  const changed = (urn: string): boolean =>
    !before.get(urn) ||
    before.get(urn) !== survey.world.get(urn) ||
    history.since(urn, baseline[urn]?.watermark).length > 0;
  const deprecated = Object.keys(deprecatedEntries(dependsOn, survey));
  if (![...dependencies.map(({ entity }) => entity), ...deprecated, ...Object.keys(baseline)].some(changed)) return [];
  const now = informed(survey.world, before);
  const evidence = {
    before,
    now,
    sql: facts.sql.evidenceFor(baseline, now.world),
    pastOf: (dataset: string) => history.since(dataset, baseline[dataset]?.watermark),
    noticedAt: facts.now,
  };
  return dependencies.flatMap((dependency) => findingsFor(dependency, evidence));
}

export function assess({ dependsOn, baseline: saved }: Footing, facts: Facts): Assessment {
  const { survey, history } = facts;
  const dependencies = dependsOn.map(dependencyOf);
  const direct = uniq(dependencies.map(({ entity }) => entity));
  const baseline = Object.keys(saved).length > 0 ? saved : deprecatedEntries(dependsOn, survey);
  const before = worldOf(baseline, facts);
  const findings = findingsAgainst({ dependsOn, baseline }, facts, before);
  const notes = dependencies.flatMap(({ entity, column }) => {
    const [was, is] = [before.get(entity), survey.world.get(entity)];
    return column === null && was && is && was !== is ? remarks(was, is) : [];
  });

  // The watched set follows lineage as it is now, and keeps what the baseline drew on, so that its return is seen.
  const owners = survey.ownersOf(direct);
  const watched = uniq([survey.world, before].flatMap((world) => [...surroundingsOf(dependencies, world).entities]));
  const next: Baseline = {};
  for (const urn of watched.toSorted()) {
    const entry = entryFor(urn, baseline, dependencies, facts);
    const stamp =
      direct.includes(urn) && !history.failures.has(urn) && survey.sightings.get(urn)?.stamps.schemaMetadata;
    if (entry) next[urn] = stamp ? { ...entry, watermark: { time: stamp.time, version: stamp.version } } : entry;
  }
  // A test of uniqueness may be all that shows an edit to be harmless.
  const tests = facts.sql.anyIn(baseline)
    ? watched.flatMap((urn) => survey.world.testsOf(urn)).map(({ urn }) => urn)
    : [];
  const reachable = (owner: string): boolean => {
    const sighting = survey.sightings.get(owner);
    return !sighting?.suspended && sighting?.snapshot.state !== "soft-deleted";
  };
  return {
    baseline: next,
    alsoWatched: uniq([...watched, ...owners, ...tests].filter((urn) => !next[urn])).sort(),
    findings: worstFirst(findings),
    notes: uniq(notes).slice(0, MAX_NOTES),
    escalateTo: owners.filter(reachable),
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
export function judged(memory: Memory, assessment: Assessment, { doubts, now }: Pick<Facts, "doubts" | "now">): Memory {
  const found = [...assessment.findings, ...incidentFindings(memory, doubts), ...checkFindings(memory, now)];
  const standing = new Set(found.map(identityOf));
  const kept = memory.findings.filter((finding) => finding.lasting || standing.has(identityOf(finding)));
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
