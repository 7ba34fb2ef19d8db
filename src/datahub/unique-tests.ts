import type { Aspects, AssertionTest } from "./aspects.ts";
import { parseColumnUrn } from "./urn.ts";

// Finds unique keys in the assertions that DataHub's dbt connector writes for `unique` and `unique_combination_of_columns`.

function columnsIn(fields: (string | undefined)[]): string[] {
  return fields.flatMap((field) => parseColumnUrn(field ?? "")?.path ?? []);
}

function describedKey({
  aggregation = "",
  operator,
  parameters,
  fields = [],
  nativeParameters,
}: AssertionTest): string[] | undefined {
  // DataHub's model has this word both with and without its second R.
  if (/^UNIQUE_PROPOR?TION$/.test(aggregation) && operator === "EQUAL_TO" && Number(parameters?.value?.value) === 1)
    return columnsIn(fields);
  // The connector prints a list as Python does.
  return nativeParameters?.combination_of_columns?.split(",").map((name) => name.replace(/[[\]'"\s]/g, ""));
}

/** GMS 1.6 drops the fields in which a newer connector describes a test. What is left is the name that dbt made for it. */
function namedKey({ customProperties, customAssertion }: Aspects["assertionInfo"]): string[] | undefined {
  const [, , test = ""] = customProperties?.dbt_unique_id?.split(".") ?? [];
  const [type, , ...node] = customProperties?.dbt_test_upstream_unique_id?.split(".") ?? [];
  const named = (macro: string): string => `${type === "source" ? "source_" : ""}${macro}_${node.join("_")}_`;
  const [column] = columnsIn([customAssertion?.field]);
  if (column) return test.toLowerCase() === (named("unique") + column).toLowerCase() ? [column] : undefined;
  const combination = `dbt_utils_${named("unique_combination_of_columns")}`;
  return test.startsWith(combination) ? test.slice(combination.length).split("__") : undefined;
}

/** The columns that an assertion tests for uniqueness, if it does. */
export function uniqueKeyTestedBy(
  info: Aspects["assertionInfo"] | undefined,
): { dataset: string; columns: string[] } | undefined {
  const dataset = info?.datasetAssertion?.dataset ?? info?.customAssertion?.entity;
  const columns = info && (describedKey(info.datasetAssertion ?? info.customAssertion ?? {}) ?? namedKey(info));
  return dataset && columns?.length ? { dataset, columns } : undefined;
}
