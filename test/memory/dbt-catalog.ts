import { memoryStatus } from "../../src/memory/model.ts";
import { column, entry, schema, upstreams, view } from "../support/catalog.ts";
import { judge, set } from "./judge.ts";

// A dbt project as its connector writes it: each model is a warehouse table, and a twin that has its SQL and lineage.

export const warehouse = (name, platform = "duckdb") =>
  `urn:li:dataset:(urn:li:dataPlatform:${platform},dw.main.${name},PROD)`;
export const model = (name) => warehouse(name, "dbt");

/** `code` is compiled SQL, or a template and its compiled SQL. */
function logicOf(code) {
  const [template, compiled] = Array.isArray(code) ? code : [code, code];
  return view(template, { formattedViewLogic: compiled });
}

/** Each table is its columns and, for a model, its inputs and its code. A star after a column marks the primary key. */
export function project(tables, platform = "duckdb") {
  const entities = Object.entries(tables).flatMap(([name, [columns, inputs, code]]) => {
    const fields = columns
      .split(" ")
      .map((one) => [one.replace("*", ""), { nativeDataType: "INT", isPartOfKey: one.endsWith("*") }]);
    const [table, schemaMetadata] = [warehouse(name, platform), schema(Object.fromEntries(fields))];
    if (!code) return [[table, { schemaMetadata }]];
    const twin = {
      schemaMetadata,
      siblings: { siblings: [table], primary: true },
      upstreamLineage: upstreams(...inputs.split(" ").map((input) => warehouse(input, platform))),
      viewProperties: logicOf(code),
    };
    return [
      [
        table,
        {
          schemaMetadata,
          siblings: { siblings: [model(name)], primary: false },
          upstreamLineage: upstreams(model(name)),
        },
      ],
      [model(name), twin],
    ];
  });
  return Object.fromEntries(entities);
}

export const rewrite = (name, code, at?) => Object.assign(set(model(name), "viewProperties", logicOf(code)), { at });

/** Which of some memories, each on a `table` or a `table.column`, are not valid after some changes. */
export function doubted(start, names: string[], changes, platform = "duckdb"): string[] {
  return names.filter((name) => {
    const [table, field] = name.split(".");
    const urn = warehouse(table, platform);
    return memoryStatus(judge(start, field ? column(urn, field) : urn, changes)) !== "VALID";
  });
}

export const proposalsOf = (entities) =>
  Object.entries(entities).flatMap(([urn, aspects]) =>
    Object.entries(aspects).map(([name, value]) => entry(urn, name, value)),
  );
