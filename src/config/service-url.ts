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

interface UrlRules {
  form: string;
  options: string[];
  /** What else is wrong with the URL, if anything. */
  problem?(url: ServiceUrl, platform: string): string | undefined;
  isWellFormed(url: ServiceUrl): boolean;
}

const RULES: Record<string, UrlRules> = {
  snowflake: {
    form: "snowflake://user:password@account/database/schema",
    options: ["warehouse", "role", "authenticator", "token", "privateKeyPass"],
    isWellFormed: ({ host, path }) => host !== "" && path.length <= 2,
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
  const problem = rules.isWellFormed(url) ? rules.problem?.(url, platform.toLowerCase()) : `write it as ${rules.form}`;
  if (problem) throw new InputError(problem);
}
