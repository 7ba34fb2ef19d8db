import {
  columnNamed,
  type Family,
  familyOf,
  isNumberType,
  isTimeType,
  matchesPattern,
} from "../../warehouse/columns.ts";
import type { Finding } from "../diagnosis.ts";
import type { Scene } from "../scene.ts";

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

export function schemaChanges({ catalog, table }: Scene): Finding[] {
  const { layout, looseTypes } = table.probe;
  return catalog.columns.flatMap(({ name, type }) => {
    if (table.settings.ignore_columns?.some((pattern) => matchesPattern(pattern, name))) return [];
    const actual = columnNamed(layout, name);
    // A dotted path may be a field inside a column, which probes do not open.
    if (!actual && columnNamed(layout, name.split(".")[0] ?? "")) return [];
    if (actual && !isRetyped(type, actual.type, looseTypes)) return [];
    const description = actual
      ? `stores ${name} as ${actual.type}, where the catalog lists ${type}`
      : `lacks the column ${name}, which the catalog lists`;
    const evidence = { catalog_type: type, warehouse_type: actual?.type ?? "missing" };
    return [
      { failureClass: "schema_change", column: name, since: null, lagDays: null, description, strength: 4, evidence },
    ];
  });
}
