import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse as parseCsv } from "csv-parse/sync";
import { countBy, maxBy } from "es-toolkit";
import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import { readText } from "../../config/files.ts";
import { validate } from "../../events/input.ts";
import type { DbtNode } from "../api.ts";
import { configIn, READS_TARGET, type TemplateFacts, templateReader } from "./templates.ts";

/** dbt 1.3 gave `raw_code` and `compiled_code` their names. */
const OLDEST_SCHEMA = 7;
const MAX_SEED_BYTES = 100 * 2 ** 20;
const TYPES = ["model", "snapshot", "seed", "source"] as const;

const text = z.string().nullish();
const dependsOn = z
  .object({ nodes: z.array(z.string()).optional(), macros: z.array(z.string()).optional() })
  .optional();
const nodeSchema = z.object({
  unique_id: z.string(),
  resource_type: z.enum(TYPES),
  package_name: z.string(),
  name: z.string(),
  database: text,
  schema: z.string(),
  alias: text,
  identifier: text,
  relation_name: text,
  original_file_path: z.string().default(""),
  root_path: text,
  language: text,
  raw_code: text,
  compiled_code: text,
  checksum: z.object({ checksum: text }).optional(),
  depends_on: dependsOn,
  columns: z.record(z.string(), z.object({ description: text })).default({}),
  config: z.object({ materialized: text, delimiter: text, "post-hook": z.array(z.unknown()).nullish() }).default({}),
  unrendered_config: z.record(z.string(), z.unknown()).default({}),
  unrendered_database: text,
  unrendered_schema: text,
});
const anyNode = z.looseObject({ resource_type: z.string() });
const manifestSchema = z.object({
  metadata: z.object({ dbt_schema_version: z.string(), project_name: text, adapter_type: text }),
  nodes: z.record(z.string(), anyNode),
  sources: z.record(z.string(), anyNode).default({}),
  disabled: z.record(z.string(), z.array(anyNode)).nullish(),
  macros: z.record(z.string(), z.object({ macro_sql: z.string(), depends_on: dependsOn })).default({}),
});

type ManifestNode = z.infer<typeof nodeSchema>;

/** A node as the daemon takes it, with what only a comparison with the base needs. */
export interface ReadNode extends Omit<TemplateFacts, "templating"> {
  node: DbtNode;
  checksum: string;
}

export interface Manifest {
  name: string;
  adapter: string;
  nodes: Map<string, ReadNode>;
}

/** The manifest has a seed's path and not its columns. Only the first line of the file is sent anywhere. */
function headerOf(
  { original_file_path: path, root_path: root, config }: ManifestNode,
  manifest: string,
): string[] | undefined {
  const file = [join(dirname(manifest), "..", path), join(root ?? ".", path), path].find((one) => existsSync(one));
  if (!file || !/\.csv$/i.test(path) || config["post-hook"]?.length) return undefined;
  const options = { to: 1, delimiter: config.delimiter ?? ",", relax_quotes: true };
  try {
    return parseCsv(readText(file, MAX_SEED_BYTES), options)[0];
  } catch {
    // The report then says that the seed could not be checked.
    return undefined;
  }
}

function isConfiguredByTarget({ raw_code, unrendered_config }: ManifestNode): boolean {
  const inline = configIn(raw_code ?? "").split(/,(?=\s*\w+\s*=(?!=))/);
  return ["enabled", "materialized", "alias"].some(
    (key) =>
      READS_TARGET.test(String(unrendered_config[key])) ||
      inline.some((argument) => new RegExp(String.raw`\b${key}\s*=`).test(argument) && READS_TARGET.test(argument)),
  );
}

function literalPartsOf(node: ManifestNode, hasOwnAliases: boolean): DbtNode["literal"] {
  if (node.resource_type !== "source") return hasOwnAliases && !isConfiguredByTarget(node) ? ["identifier"] : [];
  const written = { database: node.unrendered_database, schema: node.unrendered_schema };
  return (["database", "schema"] as const).filter((part) => written[part] && !written[part].includes("{"));
}

/** The columns of each `unique` test, or dbt_utils' test for a combination, by the node that it tests. */
function uniqueColumnsOf(nodes: z.infer<typeof anyNode>[]): Map<string, string[][]> {
  const uniqueTest = z.object({
    test_metadata: z.union([
      z
        .object({ name: z.literal("unique"), kwargs: z.object({ column_name: z.string() }) })
        .transform(({ kwargs }) => [kwargs.column_name]),
      z
        .object({ kwargs: z.object({ combination_of_columns: z.array(z.string()) }) })
        .transform(({ kwargs }) => kwargs.combination_of_columns),
    ]),
    depends_on: z.object({ nodes: z.tuple([z.string()]) }),
  });
  const columns = new Map<string, string[][]>();
  for (const node of nodes.filter(({ resource_type }) => resource_type === "test")) {
    const { data } = uniqueTest.safeParse(node);
    const [id = ""] = data?.depends_on.nodes ?? [];
    if (data) columns.set(id, [...(columns.get(id) ?? []), data.test_metadata]);
  }
  return columns;
}

/** Keeps what DataHub's connector reads of the models, snapshots, seeds and sources. */
export function reduceManifest(json: unknown, file: string): Manifest {
  const { metadata, nodes, sources, disabled, macros } = validate(manifestSchema, json);
  if (Number(/\/v(\d+)/.exec(metadata.dbt_schema_version)?.[1]) < OLDEST_SCHEMA)
    throw new InputError("it is from a dbt older than 1.3");
  const readTemplate = templateReader(macros);
  const hasOwnAliases = !Object.keys(macros).some((id) =>
    /^macro\.(?!dbt\.).*\.(?:\w+__)?generate_alias_name$/.test(id),
  );
  const unique = uniqueColumnsOf(Object.values(nodes));

  const reduce = (given: unknown, isDisabled: boolean): ReadNode => {
    const node = validate(nodeSchema, given);
    const { unique_id: id, resource_type: type } = node;
    const isPython = node.language === "python";
    const template = (!isDisabled && !isPython && node.raw_code) || undefined;
    const { templating, ...facts } = readTemplate(template ?? "", node.depends_on?.macros ?? []);
    return {
      ...facts,
      checksum: node.checksum?.checksum ?? "",
      node: {
        id,
        type,
        disabled: isDisabled,
        ephemeral: node.config.materialized === "ephemeral",
        configuredByTarget: isConfiguredByTarget(node),
        database: node.database ?? null,
        schema: node.schema,
        name: node.alias ?? node.name,
        identifier: node.alias ?? node.identifier ?? node.name,
        relation: node.relation_name ?? null,
        literal: literalPartsOf(node, hasOwnAliases),
        dependsOn: node.depends_on?.nodes ?? [],
        template,
        compiled: (template && node.compiled_code) || undefined,
        templating: isPython ? "environment" : templating,
        header: type === "seed" && !isDisabled ? headerOf(node, file) : undefined,
        descriptions: Object.entries(node.columns).map(([name, { description }]) => [name, description ?? ""]),
        unique: unique.get(id) ?? [],
      },
    };
  };
  const reduced = new Map<string, ReadNode>();
  const lists = [Object.values(disabled ?? {}).flat(), [...Object.values(nodes), ...Object.values(sources)]];
  for (const list of lists) {
    for (const given of list.filter(({ resource_type }) => TYPES.some((type) => type === resource_type))) {
      try {
        const read = reduce(given, list === lists[0]);
        reduced.set(read.node.id, read);
      } catch (error) {
        throw error instanceof InputError ? new InputError(`${given.unique_id ?? "a node"}: ${error.message}`) : error;
      }
    }
  }
  // Before dbt 1.6 a manifest does not name its project.
  const packages = Object.entries(countBy([...reduced.keys()], (id) => id.split(".")[1] ?? ""));
  const name = metadata.project_name ?? maxBy(packages, ([, count]) => count)?.[0] ?? "";
  return { name, adapter: metadata.adapter_type ?? "", nodes: reduced };
}
