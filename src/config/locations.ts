import { uniq } from "es-toolkit";
import get from "es-toolkit/compat/get";
import { type Environment, referencesIn, type Variable } from "./environment.ts";

/** Says where the setting at a path was given, for an error message: the file, or the environment variables. */
export type Locate = (path: PropertyKey[]) => string;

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

export function locatorFor({ file, variables, env, settings }: Layers): Locate {
  const locate: Locate = (path) => {
    if (path.length === 0) return file?.name ?? "environment";
    if (file && get(file.expanded, path) !== undefined) {
      const names = referencesIn(get(file.raw, path)).filter((name) => env[name]);
      return names.length > 0 ? `${file.name}, with ${uniq(names).join(" and ")}` : file.name;
    }
    // A missing key is reported where its parent was given.
    if (get(settings, path) === undefined) return locate(path.slice(0, -1));
    const related = variables.filter((one) => startsWith(path, one.path) || startsWith(one.path, path));
    const winners = new Map(related.map((one) => [one.path.join("."), one.name]));
    return [...winners.values()].join(" and ") || "KAFKA_PROPERTIES_*";
  };
  return locate;
}
