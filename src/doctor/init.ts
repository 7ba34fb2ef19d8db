import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import get from "es-toolkit/compat/get";
import { InputError, messageOf } from "../base/errors.ts";
import { DATAHUB_ENV_FILE, readCredentials } from "../config/credentials.ts";
import { type Environment, settingsFrom, variablesIn } from "../config/environment.ts";
import { resolvePath } from "../config/files.ts";
import { parseConfig } from "../config/load.ts";

/** Where the frontend passes requests on to GMS. */
const PROXY_PATH = /\/(api\/)?gms\/?$/;

const variable = (name: string, fallback?: string): string =>
  `\${${name}${fallback === undefined ? "" : `:-${fallback}`}}`;

function template(server: string, usesSavedToken: boolean): string {
  const frontend = PROXY_PATH.test(server) ? server.replace(PROXY_PATH, "") : `http://${new URL(server).hostname}:9002`;
  return `# Vigil's settings. "vigil doctor" checks them, and docs/configuration.md lists every key.
# ${variable("NAME", "default")} reads the environment. Keep secrets there, so that this file is safe to commit.

datahub:
  # GMS, not the web frontend.
  server: ${variable("DATAHUB_GMS_URL", server)}
  token: ${variable("DATAHUB_GMS_TOKEN", "")}
  # Without a token above, the one that DataHub's CLI saved is read from here.
  ${usesSavedToken ? "" : "# "}credentials_file: ${DATAHUB_ENV_FILE}
  # DataHub's UI, for links.
  frontend_url: ${frontend}

# The embedded ledger. It holds the text of memories, so keep it out of version control.
data_dir: ${variable("VIGIL_DATA_DIR", "./.vigil")}

# The API, MCP and web page. Any host other than loopback needs a token.
http:
  host: ${variable("VIGIL_HTTP_HOST", "127.0.0.1")}
  port: ${variable("VIGIL_HTTP_PORT", "8420")}
  token: ${variable("VIGIL_HTTP_TOKEN", "")}
  # Give agents this one. It allows only what MCP offers.
  agent_token: ${variable("VIGIL_HTTP_AGENT_TOKEN", "")}

# To diagnose models: a read-only connection to each warehouse, and what counts as a regression.
# warehouses:
#   - platform: postgres
#     url: ${variable("WAREHOUSE_URL")}
#   # Also mysql, sqlite, duckdb, snowflake, bigquery, redshift, athena and databricks: see docs/warehouses.md.
#   # Trino and Athena also serve the hive, glue and iceberg platforms.
#   - platform: hive
#     url: trino://vigil:${variable("TRINO_PASSWORD")}@trino.internal/hive
# metrics:
#   rules:
#     - { metric: mape, above: 0.1 }

# notifications:
#   slack:
#     url: ${variable("SLACK_WEBHOOK_URL")}

# For production. Without these, Vigil polls GMS for events and keeps its ledger and queues in data_dir.
# kafka:
#   brokers: ${variable("KAFKA_BOOTSTRAP_SERVER", "localhost:9092")}
# postgres:
#   url: ${variable("VIGIL_POSTGRES_URL")}
# redis:
#   url: ${variable("VIGIL_REDIS_URL")}

# Your own handlers: folders, files or packages.
# handlers: [./handlers]
`;
}

/** Writes a new config file, and returns the lines to tell the user. It never copies a token into the file. */
export function writeConfig(file: string, named: string | undefined, env: Environment = process.env): string[] {
  const path = resolvePath(DATAHUB_ENV_FILE, ".");
  const given = named ?? get(settingsFrom(variablesIn(env, false)), "datahub.server");
  const saved = given === undefined && existsSync(path) ? readCredentials(path) : undefined;
  const { datahub } = parseConfig({ datahub: { server: given ?? saved?.server } }, ".", () => "GMS's address");
  const { origin, pathname } = new URL(datahub.server);
  const server = (origin + pathname).replace(/\/+$/, "");
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, template(server, Boolean(saved?.token)), { flag: "wx" });
  } catch (error) {
    if (existsSync(file)) throw new InputError(`${file} exists already: edit it, or name another file with --config`);
    throw new InputError(`cannot write ${file}: ${messageOf(error)}`);
  }
  return [
    `Wrote ${file}, for GMS at ${server}${saved ? ` (from ${DATAHUB_ENV_FILE})` : ""}.`,
    ...(process.env.DATAHUB_GMS_URL ? ["DATAHUB_GMS_URL is set here, and takes the place of that address."] : []),
    saved?.token
      ? `The token was not copied: Vigil reads it from ${DATAHUB_ENV_FILE}.`
      : "If GMS needs a token, put it in DATAHUB_GMS_TOKEN.",
  ];
}
