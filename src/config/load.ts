import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { groupBy, isPlainObject, mergeWith } from "es-toolkit";
import { closest } from "fastest-levenshtein";
import { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import { tokenFor } from "./credentials.ts";
import { isDatabaseUrl, parseDatabaseUrl, withAbsolutePaths } from "./database-url.ts";
import { type Environment, expand, settingsFrom, variablesIn } from "./environment.ts";
import { readText, resolvePath } from "./files.ts";
import { withKafkaProperties } from "./kafka-properties.ts";
import { configKeys } from "./keys.ts";
import { type Locate, locatorFor } from "./locations.ts";
import { type Config, configSchema } from "./schema.ts";
import { parseYaml } from "./yaml.ts";

export const DEFAULT_CONFIG_FILE = "vigil.yml";

function pathOfIssue(issue: z.core.$ZodIssue): PropertyKey[] {
  return issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
}

function explain(issue: z.core.$ZodIssue): string {
  if (issue.code !== "unrecognized_keys") {
    const missing = issue.code !== "custom" && issue.input === undefined;
    return `${z.core.toDotPath(issue.path)}: ${missing ? "this key is required" : issue.message}`;
  }
  const parent = issue.path.map((step) => (typeof step === "number" ? "[]" : step));
  const siblings = configKeys()
    .filter(({ path }) => parent.every((step, depth) => path[depth] === step))
    .flatMap(({ path }) => path[parent.length] ?? []);
  return issue.keys
    .map((key) => `unknown key ${z.core.toDotPath([...issue.path, key])} (did you mean ${closest(key, siblings)}?)`)
    .join("; ");
}

/** Checks each database's URL at start, so that a mistake in its TLS parameters does not wait for the first probe. */
function prepareDatabaseUrls(
  { postgres, warehouses }: z.output<typeof configSchema>,
  baseDir: string,
  locate: Locate,
): void {
  const holders = [
    { path: ["postgres", "url"], holder: postgres },
    ...warehouses.map((holder, at) => ({ path: ["warehouses", at, "url"], holder })),
  ];
  for (const { path, holder } of holders) {
    if (!holder || !isDatabaseUrl(holder.url)) continue;
    try {
      parseDatabaseUrl(holder.url);
      holder.url = withAbsolutePaths(holder.url, baseDir);
    } catch (error) {
      throw new InputError(`${locate(path)}: ${z.core.toDotPath(path)}: ${messageOf(error)}`);
    }
  }
}

export function parseConfig(
  settings: unknown,
  baseDir = process.cwd(),
  locate: Locate = () => "configuration",
): Config {
  // Compiling a parser for each object takes longer than this one use of it.
  const parsed = configSchema.safeParse(settings, { reportInput: true, jitless: true });
  if (!parsed.success) {
    const byLocation = Object.entries(groupBy(parsed.error.issues, (issue) => locate(pathOfIssue(issue))));
    throw new InputError(
      byLocation.map(([location, issues]) => `${location}: ${issues.map(explain).join("; ")}`).join("; "),
    );
  }
  prepareDatabaseUrls(parsed.data, baseDir, locate);
  const { datahub } = parsed.data;
  if (datahub.credentials_file && !datahub.token)
    datahub.token = tokenFor(datahub.server, resolvePath(datahub.credentials_file, baseDir));
  return { ...parsed.data, base_dir: baseDir, data_dir: resolve(baseDir, parsed.data.data_dir) };
}

/** Reads the named file, else `$VIGIL_CONFIG`, else `vigil.yml` if there is one. The environment fills in the rest. */
export function loadConfig(named?: string, env: Environment = process.env): Config {
  const name = named ?? (env.VIGIL_CONFIG || (existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined));
  const raw = name === undefined ? undefined : parseYaml(readText(name), name);
  const expanded = expand(raw, env) ?? {};
  if (!isPlainObject(expanded)) throw new InputError(`${name}: expected keys and values, such as "datahub:"`);
  const variables = variablesIn(env, "kafka" in expanded);
  // A list in the file replaces the environment's. Merged by position, one warehouse would take on another's settings.
  const merged = mergeWith(settingsFrom(variables), expanded, (_, own) => (Array.isArray(own) ? own : undefined));
  const settings = isPlainObject(merged.kafka) ? { ...merged, kafka: withKafkaProperties(merged.kafka, env) } : merged;
  const file = name === undefined ? undefined : { name, raw, expanded };
  const baseDir = file ? dirname(resolve(file.name)) : process.cwd();
  return parseConfig(settings, baseDir, locatorFor({ file, variables, env, settings }));
}
