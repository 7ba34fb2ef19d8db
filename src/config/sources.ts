import { uniq } from "es-toolkit";
import get from "es-toolkit/compat/get";
import { type Environment, referencesIn, type Variable } from "./environment.ts";

/** Names what the user must change to mend the setting at a path. */
export type SourceOf = (path: PropertyKey[]) => string;

interface Layers {
  /** The file's name, and its settings before and after references are expanded. */
  file?: { name: string; raw: unknown; expanded: unknown };
  variables: Variable[];
  env: Environment;
  /** All the layers together, and what Kafka's client properties add to them. */
  settings: unknown;
}

const startsWith = (path: PropertyKey[], prefix: PropertyKey[]): boolean =>
  prefix.every((step, at) => path[at] === step);

export function sourcesOf({ file, variables, env, settings }: Layers): SourceOf {
  const sourceOf: SourceOf = (path) => {
    if (path.length === 0) return file?.name ?? "environment";
    if (file && get(file.expanded, path) !== undefined) {
      const names = referencesIn(get(file.raw, path)).filter((name) => env[name]);
      return names.length > 0 ? `${file.name}, with ${uniq(names).join(" and ")}` : file.name;
    }
    // A key that is missing is the fault of whatever gave the keys beside it.
    if (get(settings, path) === undefined) return sourceOf(path.slice(0, -1));
    const related = variables.filter((one) => startsWith(path, one.path) || startsWith(one.path, path));
    const winners = new Map(related.map((one) => [one.path.join("."), one.name]));
    return [...winners.values()].join(" and ") || "KAFKA_PROPERTIES_*";
  };
  return sourceOf;
}
