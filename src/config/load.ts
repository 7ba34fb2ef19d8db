import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { isPlainObject, mergeWith } from "es-toolkit";
import { closest } from "fastest-levenshtein";
import { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import { pathOf, tokenFor } from "./credentials.ts";
import { isDatabaseUrl, parseDatabaseUrl, withAbsolutePaths } from "./database-url.ts";
import { type Environment, expand, settingsFrom } from "./environment.ts";
import { withKafkaProperties } from "./kafka-properties.ts";
import { configKeys } from "./keys.ts";
import { type Config, configSchema } from "./schema.ts";
import { parseYaml, readText } from "./yaml.ts";

export const DEFAULT_CONFIG_FILE = "vigil.yml";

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
  source: string,
): void {
  const holders = { postgres, ...Object.fromEntries(warehouses.map((one, at) => [`warehouses[${at}]`, one])) };
  for (const [key, holder] of Object.entries(holders)) {
    if (!holder || !isDatabaseUrl(holder.url)) continue;
    try {
      parseDatabaseUrl(holder.url);
      holder.url = withAbsolutePaths(holder.url, baseDir);
    } catch (error) {
      throw new InputError(`${source}: ${key}.url: ${messageOf(error)}`);
    }
  }
}

export function parseConfig(settings: unknown, baseDir = process.cwd(), source = "configuration"): Config {
  const parsed = configSchema.safeParse(settings, { reportInput: true });
  if (!parsed.success) throw new InputError(`${source}: ${parsed.error.issues.map(explain).join("; ")}`);
  prepareDatabaseUrls(parsed.data, baseDir, source);
  const { datahub } = parsed.data;
  if (datahub.credentials_file && !datahub.token)
    datahub.token = tokenFor(datahub.server, pathOf(datahub.credentials_file, baseDir));
  return { ...parsed.data, base_dir: baseDir, data_dir: resolve(baseDir, parsed.data.data_dir) };
}

/** Reads the named file, else `$VIGIL_CONFIG`, else `vigil.yml` if there is one. The environment fills in the rest. */
export function loadConfig(named?: string, env: Environment = process.env): Config {
  const file = named ?? (env.VIGIL_CONFIG || (existsSync(DEFAULT_CONFIG_FILE) ? DEFAULT_CONFIG_FILE : undefined));
  const completed = (settings: Record<string, unknown>): unknown =>
    isPlainObject(settings.kafka) ? { ...settings, kafka: withKafkaProperties(settings.kafka, env) } : settings;
  if (file === undefined) return parseConfig(completed(settingsFrom(env, false)), process.cwd(), "environment");
  const written = expand(parseYaml(readText(file), file), env) ?? {};
  if (!isPlainObject(written)) throw new InputError(`${file}: expected keys and values, such as "datahub:"`);
  // A list in the file replaces the environment's. Merged by position, one warehouse would take on another's settings.
  const settings = mergeWith(settingsFrom(env, "kafka" in written), written, (_, own) =>
    Array.isArray(own) ? own : undefined,
  );
  return parseConfig(completed(settings), dirname(resolve(file)), file);
}
