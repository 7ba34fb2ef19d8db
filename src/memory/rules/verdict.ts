import { digest } from "../../base/digest.ts";
import type { AuditStamp, Entity } from "../../datahub/aspects.ts";
import { LINEAGE_ASPECTS } from "../../datahub/lineage.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import { type Difference, differences } from "./differences.ts";
import { driftOf } from "./drift.ts";
import type { Finding } from "./finding.ts";
import { type Dependency, overlaps, reachOf, termsOn } from "./reach.ts";
import type { Snapshot } from "./snapshot.ts";
import type { World } from "./world.ts";

type Effect = "expires" | "expires while it lasts" | "doubts" | null;

const SCHEMA = ["schemaMetadata", "mlFeatureProperties", "mlPrimaryKeyProperties", "mlFeatureTableProperties"];
const LINEAGE = [...Object.values(LINEAGE_ASPECTS).flat(), "inputFields"];

/** What each difference does to a memory, by where it is found, and the aspects that say who made it. */
// biome-ignore format: a table
const RULES: Record<Difference["kind"], Record<Finding["relation"], Effect> & { aspects: string[] }> = {
  "column-dropped":      { self: "expires",                sibling: "doubts", upstream: "doubts", term: null,     aspects: SCHEMA },
  "column-retyped":      { self: "expires",                sibling: "doubts", upstream: "doubts", term: null,     aspects: SCHEMA },
  "key-changed":         { self: "expires while it lasts", sibling: "doubts", upstream: "doubts", term: null,     aspects: SCHEMA },
  deleted:               { self: "expires while it lasts", sibling: "doubts", upstream: "doubts", term: null,     aspects: ["status"] },
  "schema-missing":      { self: "expires while it lasts", sibling: "doubts", upstream: "doubts", term: null,     aspects: [] },
  "type-widened":        { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: SCHEMA },
  "nullability-changed": { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: SCHEMA },
  redefined:             { self: "doubts",                 sibling: null,     upstream: null,     term: "doubts", aspects: ["glossaryTermInfo"] },
  deprecated:            { self: "doubts",                 sibling: "doubts", upstream: null,     term: null,     aspects: ["deprecation"] },
  "sql-changed":         { self: "doubts",                 sibling: "doubts", upstream: null,     term: null,     aspects: ["viewProperties", "chartQuery", "dataTransformLogic"] },
  "input-removed":       { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: LINEAGE },
  "output-removed":      { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: LINEAGE },
  "derivation-changed":  { self: "doubts",                 sibling: null,     upstream: null,     term: null,     aspects: LINEAGE },
};

/** A stored version of a dataset's schema that Timeline pointed to. */
export interface PastSchema extends AuditStamp {
  grade: string;
  snapshot: Snapshot;
}

export interface Evidence {
  before: World;
  now: World;
  stampsOf(urn: string): Entity["stamps"];
  /** Versions of a dataset's schema that have not been judged yet, oldest first. */
  pastOf(dataset: string): PastSchema[];
  /** Dates the changes that DataHub keeps no stamp for, such as a hard delete. */
  noticedAt: number;
}

/** Everything that speaks against one dependency. The same evidence always gives the same findings. */
export function findingsFor(dependency: Dependency, evidence: Evidence): Finding[] {
  const { before, now } = evidence;
  const findings: Finding[] = [];

  const judge = (
    { touches, uncut, ...found }: Difference,
    relation: Finding["relation"],
    drawn: (string | null)[],
    past?: PastSchema,
  ): void => {
    const rule = RULES[found.kind];
    const effect = rule[relation];
    const concerned = drawn.some(
      (column) => column === null || !touches || touches.some((name) => overlaps(name, column)),
    );
    if (!effect || !concerned || (past && effect !== "expires")) return;
    const stamps = evidence.stampsOf(found.urn);
    const [stamp] = past
      ? [past]
      : rule.aspects.flatMap((aspect) => stamps[aspect] ?? []).sort((a, b) => b.time - a.time);
    findings.push({
      ...found,
      // A later edit outside the excerpt must still move the revision that people vouch for.
      ...(uncut && { digest: digest(uncut) }),
      status: effect === "doubts" ? "SUSPECT" : "EXPIRED",
      lasting: effect === "expires",
      relation,
      dependency: dependency.urn,
      actor: stamp?.actor || null,
      time: stamp?.time || evidence.noticedAt,
      grade: past?.grade ?? null,
    });
  };
  const changesTo = (urn: string, is = now.get(urn)): Difference[] => {
    const was = before.get(urn) ?? (urn === dependency.entity ? is : undefined);
    return was && is && (was !== is || is.state !== "live") ? differences(was, is) : [];
  };

  const own = [dependency.column];
  for (const past of evidence.pastOf(dependency.entity)) {
    for (const found of changesTo(dependency.entity, past.snapshot)) judge(found, "self", own, past);
  }
  for (const found of [...changesTo(dependency.entity), ...driftOf(dependency, before, now)]) judge(found, "self", own);
  for (const term of termsOn(dependency, now)) for (const found of changesTo(term)) judge(found, "term", [null]);
  const twins = now.twinsOf(dependency.entity);
  for (const [urn, { columns }] of reachOf(dependency, now, before)) {
    // DataHub's clean-up deletes old runs as a matter of course.
    if (urn === dependency.entity || entityTypeOf(urn) === "dataProcessInstance") continue;
    for (const found of changesTo(urn)) judge(found, twins.includes(urn) ? "sibling" : "upstream", [...columns]);
  }
  return findings;
}
