import { isEqual, omit, uniq } from "es-toolkit";
import { entityOf } from "../datahub/urn.ts";
import { checkFindings } from "./checks/model.ts";
import { type BaselineEntry, type Memory, memoryStatus } from "./memory.ts";
import { remarks } from "./rules/differences.ts";
import { type Finding, identityOf, worstFirst } from "./rules/finding.ts";
import { dependencyOf, surroundingsOf } from "./rules/reach.ts";
import type { Snapshot } from "./rules/snapshot.ts";
import { findingsFor } from "./rules/verdict.ts";
import { World } from "./rules/world.ts";
import type { SchemaHistory } from "./schema-history.ts";
import type { Survey } from "./survey.ts";

/** An open incident, as it bears on one entity at or below its culprit. */
export interface Doubt {
  incident: string;
  culprit: string;
  summary: string;
  time: number;
}

/** Everything that was read for a validation. Nothing in this file reads more. */
export interface Facts {
  survey: Pick<Survey, "world" | "sightings" | "ownersOf">;
  history: Pick<SchemaHistory, "since" | "failures">;
  /** Baseline snapshots by fingerprint, where they differ from the survey's. */
  snapshots: ReadonlyMap<string, Snapshot>;
  doubts: ReadonlyMap<string, Doubt[]>;
  now: number;
}

/** The part of a verdict that all memories with the same dependencies and baseline share. */
export type Assessment = Pick<Memory, "baseline" | "alsoWatched" | "findings" | "notes" | "escalateTo">;

const MAX_NOTES = 10;

export function assess({ dependsOn, baseline }: Pick<Memory, "dependsOn" | "baseline">, facts: Facts): Assessment {
  const { survey, history } = facts;
  const dependencies = dependsOn.map(dependencyOf);
  const direct = uniq(dependencies.map(({ entity }) => entity));
  const baselineOf = (urn: string): Snapshot | undefined => {
    const [fingerprint, sighting] = [baseline[urn]?.fingerprint, survey.sightings.get(urn)];
    return fingerprint === sighting?.fingerprint ? sighting?.snapshot : facts.snapshots.get(fingerprint ?? "");
  };
  const before = new World(Object.keys(baseline).flatMap((urn) => baselineOf(urn) ?? []));
  // Most validations find every entity as it was, and then only Timeline could have anything to add.
  const changed = (urn: string): boolean =>
    !before.get(urn) ||
    before.get(urn) !== survey.world.get(urn) ||
    history.since(urn, baseline[urn]?.watermark).length > 0;
  const inQuestion = [...direct, ...Object.keys(baseline)].some(changed) ? dependencies : [];
  const findings = inQuestion.flatMap((dependency) =>
    findingsFor(dependency, {
      before,
      now: survey.world,
      stampsOf: (urn) => survey.sightings.get(urn)?.stamps ?? {},
      pastOf: (dataset) => history.since(dataset, baseline[dataset]?.watermark),
      noticedAt: facts.now,
    }),
  );
  const notes = dependencies.flatMap(({ entity, column }) => {
    const [was, is] = [before.get(entity), survey.world.get(entity)];
    return column === null && was && is && was !== is ? remarks(was, is) : [];
  });

  // The watched set follows lineage as it is now, and keeps what the baseline drew on, so that its return is seen.
  const owners = survey.ownersOf(direct);
  const watched = [survey.world, before].flatMap((world) => [...surroundingsOf(dependencies, world).entities]);
  const next: Record<string, BaselineEntry> = {};
  for (const urn of uniq(watched).sort()) {
    const [was, sighting, entry] = [before.get(urn), survey.sightings.get(urn), baseline[urn]];
    const is = sighting?.snapshot.state === "live" && urn === entityOf(urn) ? sighting.snapshot : undefined;
    // An entity that was only a name in someone's lineage gets its baseline when its schema or definition first arrives.
    const arrives = is && (!was || (!was.columns && is.columns) || (!was.definition && is.definition));
    const fingerprint = arrives ? sighting?.fingerprint : was && entry?.fingerprint;
    const stamp = direct.includes(urn) && !history.failures.has(urn) ? sighting?.stamps.schemaMetadata : undefined;
    const watermark = stamp ? { time: stamp.time, version: stamp.version } : entry?.watermark;
    if (fingerprint) next[urn] = watermark ? { fingerprint, watermark } : { fingerprint };
  }
  const reachable = (owner: string): boolean => {
    const sighting = survey.sightings.get(owner);
    return !sighting?.suspended && sighting?.snapshot.state !== "soft-deleted";
  };
  return {
    baseline: next,
    alsoWatched: uniq([...watched, ...owners].filter((urn) => !next[urn])).sort(),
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
