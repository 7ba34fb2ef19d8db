import { IANAZone } from "luxon";
import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import { checkServiceUrl } from "./service-url.ts";
import { count, flag, interval } from "./values.ts";

/** The engine that each URL scheme selects. */
export const ENGINE_OF_SCHEME = {
  postgres: "postgres",
  postgresql: "postgres",
  mysql: "mysql",
  mariadb: "mysql",
  sqlite: "sqlite",
  duckdb: "duckdb",
  snowflake: "snowflake",
  bigquery: "bigquery",
  redshift: "redshift",
  trino: "trino",
  athena: "athena",
  databricks: "databricks",
} as const;

export function schemeOf(url: string): string {
  return /^([a-z]+):\/\//.exec(url)?.[1] ?? "";
}

/** Luxon also knows the aliases, but it loads locale data, which is a tenth of the time of a call to the daemon. */
const isZone = (name: string): boolean =>
  name === "UTC" || Intl.supportedValuesOf("timeZone").includes(name) || IANAZone.isValidZone(name);

export const timeZone = z.string().refine(isZone, "use a zone name, such as Asia/Tokyo or UTC");

const settings = z.strictObject({
  platform: z.string().describe("DataHub platform whose datasets this connection serves."),
  platform_instance: z.string().optional().describe("Serve only dataset names that start with this instance."),
  env: z.string().optional().describe("Serve only datasets of this environment, such as PROD."),
  url: z
    .string()
    .refine((url) => Object.hasOwn(ENGINE_OF_SCHEME, schemeOf(url)), {
      error: `start with one of ${Object.keys(ENGINE_OF_SCHEME).join("://, ")}://`,
      abort: true,
    })
    .refine((url) => /^(sqlite|duckdb):/.test(url) || URL.canParse(url), {
      error: "this is not a URL: percent-encode any / # ? or @ in the password",
      abort: true,
    })
    .describe("Connection URL. Its scheme selects the engine."),
  time_zone: timeZone
    .optional()
    .describe("The time zone of the tables' days, and of times that are stored without one. UTC if unset."),
  concurrency: count.max(64).default(4).describe("The most queries that run at once."),
  timeout: interval
    .prefault("60s")
    .describe("A query that takes longer is stopped, and its table is reported as unprobed."),
  allow_checks: flag
    .default(false)
    .describe("Whether memories' check queries may run here. Anyone who can record a memory can write one."),
  key_file: z.string().optional().describe("Snowflake private key, or BigQuery service account file."),
  max_bytes_billed: count
    .default(10_000_000_000)
    .describe("BigQuery refuses a query that would bill more bytes. On Athena, Vigil stops one that has scanned more."),
});

export const warehouse = settings.superRefine(({ url, platform }, context) => {
  try {
    if (URL.canParse(url)) checkServiceUrl(url, platform);
  } catch (error) {
    context.addIssue({ code: "custom", path: ["url"], message: messageOf(error) });
  }
});

export type WarehouseSettings = z.output<typeof warehouse>;
