import { excerpts } from "../../base/text.ts";
import { entityOf, nameAmong, nameOf, nameWithPlatform } from "../../datahub/urn.ts";
import type { Finding } from "./finding.ts";

const QUOTE_LENGTH = 240;
const REASONS_SHOWN = 4;
/** A memory keeps only this many of its findings. */
export const MAX_FINDINGS = 25;

/** To the second, in UTC. */
export function dated(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export function describeChange({ kind, urn, column, relation, dependency, ...values }: Finding): string {
  const entity = relation === "sibling" ? nameWithPlatform(urn) : nameAmong(urn, [entityOf(dependency)]);
  const name = relation === "self" ? entity : `${relation} ${entity}`;
  const [before, after] = excerpts(values.before ?? "", values.after ?? "", QUOTE_LENGTH);
  const sentences: Record<Finding["kind"], string> = {
    "column-dropped": `Column ${column} (${before}) was dropped from ${name}${after && ` or renamed; ${after}, of the same type, is new since the memory was recorded`}`,
    "column-retyped": `Column ${column} of ${name} changed type from ${before} to ${after}`,
    "type-widened": `Column ${column} of ${name} was widened from ${before} to ${after}`,
    "type-changed": `Column ${column} of ${name} changed type from ${before} to ${after}, which may hold other values`,
    "description-changed": `The description of column ${column} of ${name} changed from "${before}" to "${after}"`,
    "nullability-changed": `Column ${column} of ${name} changed from ${before} to ${after}`,
    "derivation-changed": `Column ${column}, which derived from ${before}, now derives from ${after}`,
    "key-changed": `The key of ${name} changed from (${before}) to (${after})`,
    deleted: `The ${name} entity was ${after}`,
    "schema-missing": `The schema of ${name} (${before}) is gone from the catalog`,
    redefined: `The definition of ${name} changed from "${before}" to "${after}"`,
    deprecated: entityOf(urn) === urn ? `The ${name} entity was deprecated` : `The column ${name} was deprecated`,
    "sql-changed": `The SQL of ${name} changed from "${before}" to "${after}"${column ? `, which changes the values of ${column}` : ""}`,
    "input-removed": `Input ${before} of ${name} was ${after ? `replaced by ${after}` : "removed"}`,
    "output-removed": `Output ${before} of ${name} was removed`,
    incident: `An incident is open on ${name}: ${after.replace(/\.$/, "")}`,
    withdrawn: after.replace(/\.$/, ""),
    superseded: `It was superseded by ${after}`,
    "check-failed": `Its check query on ${name} no longer gives the expected answer`,
    "date-passed": "Its expiry date has passed",
  };
  return sentences[kind];
}

/** The change, its before and after, who made it and when. It never quotes the memory. */
export function describe(finding: Finding): string {
  const { actor, time, grade } = finding;
  return `${describeChange(finding)} (${actor ? `by ${nameOf(actor)},` : "noticed"} ${dated(time)}${grade ? `; Timeline: ${grade}` : ""}).`;
}

export function reasonOf({ findings, notes }: { findings: Finding[]; notes: string[] }): string {
  if (findings.length === 0) {
    return notes.length === 0
      ? "Nothing that it rests on has changed."
      : `Unaffected by later changes (${notes.slice(0, REASONS_SHOWN).join("; ")}).`;
  }
  const more = findings.length - REASONS_SHOWN;
  const rest = `And ${findings.length >= MAX_FINDINGS ? "at least " : ""}${more} more.`;
  return [...findings.slice(0, REASONS_SHOWN).map(describe), ...(more > 0 ? [rest] : [])].join(" ");
}

/** What a memory's check must return. */
export function expectationOf(check: {
  expect: number | boolean;
  tolerance: number;
  tolerancePercent: number;
}): string {
  const { expect, tolerance, tolerancePercent } = check;
  const margins = [tolerance && `${tolerance}`, tolerancePercent && `${tolerancePercent}%`].filter(Boolean);
  return margins.length > 0 ? `${expect}, within ${margins.join(" or ")}` : String(expect);
}
