import { closest } from "fastest-levenshtein";
import { InputError } from "../base/errors.ts";
import type { Environment } from "./environment.ts";
import { resolvePath } from "./files.ts";

/** libpq's names, from the weakest to the strongest. */
const TLS_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
export type TlsMode = (typeof TLS_MODES)[number];

const FILE_OPTIONS = ["ca", "cert", "key", "crl", "serverKey"] as const;

type Option =
  | (typeof FILE_OPTIONS)[number]
  | "mode"
  | "ssl"
  | "passphrase"
  | "minVersion"
  | "maxVersion"
  | "versions"
  | "negotiation"
  | "channelBinding"
  | "getServerKey"
  | "socket"
  | "ignored";

interface Parameter {
  /** The option that the parameter sets. Without one, the parameter stays in the URL for the driver to read. */
  option?: Option;
  /** Its allowed values, in any letter case. */
  values?: readonly string[];
  /** The environment variable that gives its value if the URL does not. */
  variable?: string;
}

const TLS_VERSIONS = ["TLSv1.2", "TLSv1.3"];
const IGNORED: Parameter = { option: "ignored" };

const POSTGRES_PARAMETERS: Record<string, Parameter> = {
  sslmode: { option: "mode", values: TLS_MODES, variable: "PGSSLMODE" },
  ssl: { option: "ssl", values: ["true"] },
  sslrootcert: { option: "ca", variable: "PGSSLROOTCERT" },
  sslcert: { option: "cert", variable: "PGSSLCERT" },
  sslkey: { option: "key", variable: "PGSSLKEY" },
  sslcrl: { option: "crl", variable: "PGSSLCRL" },
  sslpassword: { option: "passphrase" },
  ssl_min_protocol_version: { option: "minVersion", values: TLS_VERSIONS },
  ssl_max_protocol_version: { option: "maxVersion", values: TLS_VERSIONS },
  sslnegotiation: { option: "negotiation", values: ["postgres", "direct"], variable: "PGSSLNEGOTIATION" },
  channel_binding: { option: "channelBinding", values: ["disable", "prefer", "require"] },
  gssencmode: { option: "ignored", values: ["disable", "prefer"] },
  host: {},
  port: {},
  user: {},
  password: {},
  options: {},
  application_name: {},
  fallback_application_name: {},
  client_encoding: {},
  // Vigil has timeouts and keepalives of its own, and a URL names one host.
  connect_timeout: IGNORED,
  keepalives: IGNORED,
  keepalives_idle: IGNORED,
  keepalives_interval: IGNORED,
  keepalives_count: IGNORED,
  tcp_user_timeout: IGNORED,
  target_session_attrs: IGNORED,
};

const MYSQL_MODES: Record<string, TlsMode> = {
  DISABLED: "disable",
  PREFERRED: "prefer",
  REQUIRED: "require",
  VERIFY_CA: "verify-ca",
  VERIFY_IDENTITY: "verify-full",
};

const MYSQL_PARAMETERS: Record<string, Parameter> = {
  "ssl-mode": { option: "mode", values: Object.keys(MYSQL_MODES) },
  "ssl-ca": { option: "ca" },
  "ssl-cert": { option: "cert" },
  "ssl-key": { option: "key" },
  "ssl-crl": { option: "crl" },
  "tls-version": { option: "versions", values: [...TLS_VERSIONS, TLS_VERSIONS.join()] },
  "get-server-public-key": { option: "getServerKey", values: ["true", "false", "1", "0", ""] },
  "server-public-key-path": { option: "serverKey" },
  socket: { option: "socket" },
  charset: {},
  "connect-timeout": IGNORED,
};

export interface DatabaseUrl {
  /** The URL with only the parameters that its driver reads. */
  address: string;
  mode: TlsMode;
  options: Partial<Record<Option, string>>;
}

export function isDatabaseUrl(url: string): boolean {
  return /^(postgres|postgresql|redshift|mysql|mariadb):/i.test(url);
}

function parametersOf({ protocol }: URL): Record<string, Parameter> {
  return /^(mysql|mariadb):/.test(protocol) ? MYSQL_PARAMETERS : POSTGRES_PARAMETERS;
}

/** An unknown parameter is an error, as it is to psql and mysql, because it may be a misspelt TLS setting. */
function lookUp(name: string, known: Record<string, Parameter>): Parameter {
  const spelling = known === MYSQL_PARAMETERS ? name.replaceAll("_", "-") : name;
  if (Object.hasOwn(known, spelling)) return known[spelling] as Parameter;
  // An odd name may be the end of a password that holds a question mark, so it must not be quoted.
  if (!/^[\w.-]{1,40}$/.test(name)) throw new InputError("percent-encode any / # ? or @ in the password");
  throw new InputError(`unknown parameter ${name} (did you mean ${closest(name.toLowerCase(), Object.keys(known))}?)`);
}

function checkedValue(name: string, text: string, { values }: Parameter): string {
  if (!values) return text;
  const value = values.find((one) => one.toLowerCase() === text.toLowerCase());
  if (value === undefined) throw new InputError(`${name} must be one of ${values.filter(Boolean).join(", ")}`);
  return value;
}

/** The weakest mode that does not contradict the other parameters. */
function weakestMode({ ca, ssl, negotiation, channelBinding }: DatabaseUrl["options"]): TlsMode {
  if (ca === "system") return "verify-full";
  return ssl || negotiation === "direct" || channelBinding === "require" ? "require" : "disable";
}

function modeOf(options: DatabaseUrl["options"]): TlsMode {
  const { mode, ca, cert, minVersion, versions, socket } = options;
  const weakest = weakestMode(options);
  if (mode) {
    const named = MYSQL_MODES[mode] ?? (mode as TlsMode);
    if (TLS_MODES.indexOf(named) >= TLS_MODES.indexOf(weakest)) return named;
    throw new InputError(`the TLS mode ${mode} is weaker than the other parameters demand: use ${weakest}`);
  }
  if (weakest !== "disable") return weakest;
  // Whoever names a certificate or a version of TLS does not expect plain text.
  if (ca || cert || minVersion || versions) return "require";
  return socket ? "disable" : "prefer";
}

/** Gives the text the URL's query string. The login stays as it was typed, because pg would misread a password that `URL` had encoded only in part. */
function withQueryOf({ search }: URL, text: string): string {
  return text.split("?")[0] + search;
}

/** Reads a Postgres URL as psql does, or a MySQL URL whose parameters are the options of mysql. */
export function parseDatabaseUrl(text: string, env: Environment = process.env): DatabaseUrl {
  const url = new URL(text);
  if (url.hash || url.search.lastIndexOf("?") > 0) {
    throw new InputError("join parameters with &, and percent-encode any other # or ?");
  }
  const known = parametersOf(url);
  const options: DatabaseUrl["options"] = {};
  for (const [name, value] of [...url.searchParams]) {
    const parameter = lookUp(name, known);
    const { option } = parameter;
    if (!option) continue;
    if (option !== "ignored" && option in options) throw new InputError(`${name} is given twice`);
    options[option] = checkedValue(name, value, parameter);
    url.searchParams.delete(name);
  }
  for (const parameter of Object.values(known)) {
    const { option, variable } = parameter;
    const value = variable && env[variable];
    if (option && variable && value) options[option] ??= checkedValue(variable, value, parameter);
  }
  return { address: withQueryOf(url, text), mode: modeOf(options), options };
}

/** The same URL, with each relative path of a certificate or key starting at `baseDir`. */
export function withAbsolutePaths(text: string, baseDir: string): string {
  const url = new URL(text);
  const isFile = (name: string): boolean => FILE_OPTIONS.some((one) => one === lookUp(name, parametersOf(url)).option);
  const files = [...url.searchParams].filter(([name, path]) => isFile(name) && path && path !== "system");
  for (const [name, path] of files) url.searchParams.set(name, resolvePath(path, baseDir));
  return withQueryOf(url, text);
}
