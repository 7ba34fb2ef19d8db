import { difference, sortBy } from "es-toolkit";
import { plural } from "../../base/text.ts";
import {
  columnNamed,
  type Family,
  familyOf,
  isNumberType,
  isTimeType,
  matchesPattern,
} from "../../warehouse/columns.ts";
import type { Finding } from "../diagnosis.ts";
import { STRENGTH } from "../thresholds.ts";
import { type CheckContext, type Detection, detection } from "./detector.ts";

/** Blame follows each finding downstream, and a table that was replaced can lack thousands of columns. */
const MAX_SEPARATE_CHANGES = 50;

function kindOf(family: Family): string {
  if (isTimeType(family)) return "time";
  // MySQL and SQLite store booleans as integers.
  return isNumberType(family) || family === "boolean" ? "number" : family;
}

/** Catalogs and engines spell one type in many ways, so only a change of kind counts, or the loss of fractions. */
function isRetyped(listed: string, actual: string, loose: boolean): boolean {
  const [before, after] = [familyOf(listed), familyOf(actual)];
  const kinds = [kindOf(before), kindOf(after)];
  if (kinds.includes("other") || (loose && kinds.includes("time"))) return false;
  return kinds[0] !== kinds[1] || (before === "float" && after === "integer");
}

/** How an accepted difference from the catalog is stored. */
export const schemaKey = ({ column, evidence }: Finding): string => `${column} ${evidence.warehouse_type}`;

/** Finds columns that the catalog lists and that the warehouse lacks, or holds as another kind of type. */
export function schemaChanges({ catalog, table, baseline }: CheckContext): Detection[] {
  const { layout, looseTypes, from } = table.survey;
  const found = sortBy(catalog.columns, ["name"]).flatMap(({ name, type }) => {
    if (table.settings.ignore_columns?.some((pattern) => matchesPattern(pattern, name))) return [];
    const actual = columnNamed(layout.columns, name);
    // A dotted path may be a field inside a column, which probes do not open.
    if (!actual && columnNamed(layout.columns, name.split(".")[0] ?? "")) return [];
    if (actual && !isRetyped(type, actual.type, looseTypes)) return [];
    const description = actual
      ? `stores ${name} as ${actual.type}, where the catalog lists ${type}`
      : `lacks the column ${name}, which the catalog lists`;
    const evidence = { catalog_type: type, warehouse_type: actual?.type ?? "missing" };
    const query = `SELECT * FROM ${from} LIMIT 0`;
    return [detection({ failureClass: "schema_change", column: name, description, evidence, query }, STRENGTH.certain)];
  });
  return found.filter(({ finding }) => !baseline?.accepted?.schema.includes(schemaKey(finding)));
}

/** A table's detections, in which the last schema change that is kept also stands for all those after it. */
export function withSchemaChangesMerged(detections: Detection[]): Detection[] {
  const changes = detections.filter(
    ({ finding, recomputed }) => finding.failureClass === "schema_change" && !recomputed,
  );
  const [last, ...rest] = changes.slice(MAX_SEPARATE_CHANGES - 1);
  if (!last || rest.length === 0) return detections;
  const description = `${last.finding.description}, and differs from the catalog in ${plural(rest.length, "more column")}`;
  const merged = {
    ...last,
    finding: { ...last.finding, description },
    impact: { ...last.impact, columns: [last, ...rest].flatMap(({ impact }) => impact.columns) },
  };
  return difference(detections, rest).map((found) => (found === last ? merged : found));
}
