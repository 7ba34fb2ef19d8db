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

/** Only near misses count: Kubernetes and people's own scripts set other names that start the same way. */
function refuseMisspelt(env: Environment, known: string[]): void {
  for (const name of Object.keys(env).filter((name) => name.startsWith("VIGIL_") && !known.includes(name))) {
    const meant = closest(name, known);
    if (distance(name, meant) <= 2) throw new InputError(`unknown variable ${name} (did you mean ${meant}?)`);
  }
}

/** Settings that the environment gives. `VIGIL_*` names win over DataHub's. */
export function settingsFrom(env: Environment, fileUsesKafka: boolean): Record<string, unknown> {
  const settings = {};
  if (env.DATAHUB_GMS_HOST) {
    const server = `${env.DATAHUB_GMS_PROTOCOL || "http"}://${env.DATAHUB_GMS_HOST}:${env.DATAHUB_GMS_PORT || 8080}`;
    const basePath = env.DATAHUB_GMS_BASE_PATH?.split("/").filter(Boolean) ?? [];
    set(settings, "datahub.server", [server, ...basePath].join("/"));
  }
  // A shell that only names a registry or topic, for some other tool, has not asked for Kafka.
  const usesKafka = fileUsesKafka || env.KAFKA_BOOTSTRAP_SERVER || env.VIGIL_KAFKA_BROKERS;
  for (const [name, path] of Object.entries(DATAHUB_VARIABLES)) {
    if (env[name] && (usesKafka || !path.startsWith("kafka."))) set(settings, path, env[name]);
  }
  if (!Object.keys(env).some((name) => name.startsWith("VIGIL_"))) return settings;
  const keys = configKeys();
  refuseMisspelt(env, ["VIGIL_CONFIG", ...keys.flatMap((key) => variableOf(key) ?? [])]);
  for (const key of keys) {
    const name = variableOf(key);
    const text = name && env[name];
    if (name && text) set(settings, key.path, key.schema.type === "array" ? parseYaml(text, name) : text);
  }
  return settings;
}

/** Expands `${VAR}` and `${VAR:-default}` inside parsed values, where no secret can break the YAML. Empty means unset. */
export function expand(value: unknown, env: Environment): unknown {
  if (typeof value === "string") {
    const expanded = value.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, name: string, fallback?: string) => {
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
