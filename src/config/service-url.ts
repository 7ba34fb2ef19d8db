import { unescape as decode } from "node:querystring";
import { InputError } from "../base/errors.ts";

/** The URL of a warehouse that is reached over HTTP, with each part decoded. */
export interface ServiceUrl {
  user: string;
  password: string;
  host: string;
  port: number | undefined;
  path: string[];
  options: Record<string, string | undefined>;
}

export function parseServiceUrl(text: string): ServiceUrl {
  const { username, password, hostname, port, pathname, search } = new URL(text);
  return {
    user: decode(username),
    password: decode(password),
    host: hostname,
    port: port ? Number(port) : undefined,
    path: pathname
      .split("/")
      .filter(Boolean)
      .map((part) => decode(part)),
    // Only in an HTML form does + stand for a space. Tokens in base64 hold it as itself.
    options: Object.fromEntries(new URLSearchParams(search.replaceAll("+", "%2B"))),
  };
}

/** Platforms that keep tables for other engines to query. Their datasets are named `schema.table`. */
export const METASTORE_PLATFORMS = ["hive", "glue", "iceberg"];

const ATHENA_CATALOG = "awsdatacatalog";

/** The catalog that a Trino, Athena or Databricks connection is confined to. An S3 Tables catalog has a slash in it. */
export function catalogOf(text: string): string | undefined {
  const { path, options } = parseServiceUrl(text);
  return options.catalog || path.join("/") || (text.startsWith("athena:") ? ATHENA_CATALOG : undefined);
}

const hasSecret = ({ password, options }: ServiceUrl): boolean => Boolean(password || options.token);

/** Trino listens for plain HTTP on 8080 as installed, and takes a password only over TLS. */
export function usesTls(url: ServiceUrl): boolean {
  const { ssl, sslrootcert } = url.options;
  return ssl ? ssl === "true" : hasSecret(url) || Boolean(sslrootcert) || (url.port ?? 443) === 443;
}

function trinoProblem(url: ServiceUrl): string | undefined {
  if (!/^(true|false)$/.test(url.options.ssl ?? "true")) return "ssl must be true or false";
  if (url.password && url.options.token) return "give a password or a token, not both";
  return hasSecret(url) && !usesTls(url) ? "a password or a token is sent only over TLS: remove ssl=false" : undefined;
}

interface UrlRules {
  form: string;
  options: string[];
  isWellFormed(url: ServiceUrl): boolean;
  /** How it names a catalog, if it may have none. */
  catalog?: string;
  /** What else is wrong with the URL, if anything. */
  problem?(url: ServiceUrl): string | undefined;
}

const RULES: Record<string, UrlRules> = {
  snowflake: {
    form: "snowflake://user:password@account/database/schema",
    options: ["warehouse", "role", "authenticator", "token", "privateKeyPass"],
    isWellFormed: ({ host, path }) => host !== "" && path.length <= 2,
  },
  trino: {
    form: "trino://user:password@host:port/catalog",
    options: ["ssl", "sslrootcert", "token"],
    isWellFormed: ({ host, user, path, options }) => Boolean(host && (user || options.token)) && path.length <= 1,
    catalog: "/catalog",
    problem: trinoProblem,
  },
  athena: {
    form: "athena://region/catalog, with a region such as us-east-1",
    options: ["workgroup", "output", "profile"],
    isWellFormed: ({ host, port }) => /^[a-z]+(-[a-z]+)+-\d+$/.test(host) && port === undefined,
    problem: ({ user, password, options: { output = "s3://" } }) => {
      if (user || password) return "credentials come from AWS's environment variables, profiles or roles, not the URL";
      return output.startsWith("s3://") ? undefined : "output must start with s3://";
    },
  },
  databricks: {
    form: "databricks://token:secret@host?http_path=/sql/1.0/warehouses/id",
    options: ["http_path", "catalog", "sslrootcert"],
    isWellFormed: ({ host, user, password, path, options }) =>
      Boolean(host && user && password && options.http_path) && path.length === 0,
    catalog: "catalog=",
  },
};

/** Throws if the URL cannot work, so that a mistake does not wait for the first probe. No message quotes a value. */
export function checkServiceUrl(text: string, platform: string): void {
  const { protocol, hash } = new URL(text);
  const rules = RULES[protocol.slice(0, -1)];
  if (!rules) return;
  const url = parseServiceUrl(text);
  const unknown = Object.keys(url.options).find((name) => !rules.options.includes(name));
  // An odd name may be the end of a password that holds a question mark.
  if (hash || (unknown !== undefined && !/^[\w.-]{1,40}$/.test(unknown)))
    throw new InputError("percent-encode any / # ? & or @ in a password or a token");
  if (unknown) throw new InputError(`this URL takes ${rules.options.join(", ")}, not ${unknown}`);
  const problem = rules.isWellFormed(url) ? rules.problem?.(url) : `write it as ${rules.form}`;
  if (problem) throw new InputError(problem);
  if (rules.catalog && METASTORE_PLATFORMS.includes(platform.toLowerCase()) && !catalogOf(text))
    throw new InputError(
      `the names of ${platform} datasets have no catalog, so give it in the URL with ${rules.catalog}`,
    );
}
