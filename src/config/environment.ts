import set from "es-toolkit/compat/set";
import { closest, distance } from "fastest-levenshtein";
import { InputError } from "../base/errors.ts";
import { configKeys, variableOf } from "./keys.ts";
import { parseYaml } from "./yaml.ts";

export type Environment = Record<string, string | undefined>;

/** The names that datahub-actions and DataHub's CLI read, and the keys that they set here. */
export const DATAHUB_VARIABLES: Record<string, string> = {
  DATAHUB_GMS_URL: "datahub.server",
  DATAHUB_GMS_TOKEN: "datahub.token",
  DATAHUB_SYSTEM_CLIENT_ID: "datahub.system_client_id",
  DATAHUB_SYSTEM_CLIENT_SECRET: "datahub.system_client_secret",
  KAFKA_BOOTSTRAP_SERVER: "kafka.brokers",
  SCHEMA_REGISTRY_URL: "kafka.schema_registry.url",
  METADATA_CHANGE_LOG_VERSIONED_TOPIC_NAME: "kafka.topics.changes",
};

/** Refuses only names that are close to a known one, because Kubernetes and scripts set other `VIGIL_*` variables. */
function refuseMisspelt(env: Environment, known: string[]): void {
  for (const name of Object.keys(env).filter((name) => name.startsWith("VIGIL_") && !known.includes(name))) {
    const meant = closest(name, known);
    if (distance(name, meant) <= 2) throw new InputError(`unknown variable ${name} (did you mean ${meant}?)`);
  }
}

/** A variable that is set, and the setting that it gives. */
export interface Variable {
  name: string;
  path: string[];
  value: unknown;
}

/** The variables that give settings. A later one wins, so `VIGIL_*` names win over DataHub's. */
export function variablesIn(env: Environment, fileUsesKafka: boolean): Variable[] {
  const variables: Variable[] = [];
  if (env.DATAHUB_GMS_HOST) {
    const server = `${env.DATAHUB_GMS_PROTOCOL || "http"}://${env.DATAHUB_GMS_HOST}:${env.DATAHUB_GMS_PORT || 8080}`;
    const basePath = env.DATAHUB_GMS_BASE_PATH?.split("/").filter(Boolean) ?? [];
    const parts = ["PROTOCOL", "HOST", "PORT", "BASE_PATH"].map((part) => `DATAHUB_GMS_${part}`);
    const name = parts.filter((part) => env[part]).join(" and ");
    variables.push({ name, path: ["datahub", "server"], value: [server, ...basePath].join("/") });
  }
  // A registry or a topic may be set for some other tool, so only brokers turn Kafka on.
  const usesKafka = fileUsesKafka || env.KAFKA_BOOTSTRAP_SERVER || env.VIGIL_KAFKA_BROKERS;
  for (const [name, path] of Object.entries(DATAHUB_VARIABLES)) {
    if (env[name] && (usesKafka || !path.startsWith("kafka.")))
      variables.push({ name, path: path.split("."), value: env[name] });
  }
  if (!Object.keys(env).some((name) => name.startsWith("VIGIL_"))) return variables;
  const keys = configKeys();
  refuseMisspelt(env, ["VIGIL_CONFIG", ...keys.flatMap((key) => variableOf(key) ?? [])]);
  for (const key of keys) {
    const name = variableOf(key);
    const text = name && env[name];
    if (name && text)
      variables.push({ name, path: key.path, value: key.schema.type === "array" ? parseYaml(text, name) : text });
  }
  return variables;
}

export function settingsFrom(variables: Variable[]): Record<string, unknown> {
  const settings = {};
  for (const { path, value } of variables) set(settings, path, value);
  return settings;
}

const REFERENCE = /\$\{(\w+)(?::-([^}]*))?\}/g;

/** The variables that one value in a file refers to. */
export function referencesIn(value: unknown): string[] {
  return typeof value === "string" ? [...value.matchAll(REFERENCE)].map(([, name]) => name as string) : [];
}

/** Expands `${VAR}` and `${VAR:-default}` after parsing, so that a secret cannot break the YAML. An empty value is unset. */
export function expand(value: unknown, env: Environment): unknown {
  if (typeof value === "string") {
    const expanded = value.replace(REFERENCE, (_, name: string, fallback?: string) => {
      const found = env[name] || (fallback ?? env[name]);
      if (found === undefined) throw new InputError(`${name} is not set: set it, or write \${${name}:-default}`);
      return found;
    });
    return expanded || undefined;
  }
  if (Array.isArray(value)) return value.map((item) => expand(item, env));
  if (value === null || typeof value !== "object") return value ?? undefined;
  const entries = Object.entries(value)
    .map(([key, item]) => [key, expand(item, env)])
    .filter(([, item]) => item !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
