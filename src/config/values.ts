import parseDuration from "parse-duration";
import { z } from "zod";

// A file's scalars and the environment's values all arrive as text, so that a password such as 0123 stays as typed.

export const flag = z.union([z.boolean(), z.stringbool()], "use true or false").meta({ format: "boolean" });

export const number = z.coerce.number("use a number, such as 0.25");

export const count = z.coerce.number("use a whole number").int("use a whole number").positive();

/** Text such as `15m`, parsed to milliseconds. A bare number is refused: its unit would be a guess. */
export const duration = z
  .string()
  .regex(
    /^(\d+(\.\d+)? ?(ms|s|sec|seconds?|m|min|minutes?|h|hours?|d|days?|w|weeks?) ?)+$/,
    "use a duration, such as 30s, 15m or 2h",
  )
  .transform((text) => parseDuration(text) ?? 0)
  .meta({ format: "duration" });

export const interval = duration.refine((ms) => ms >= 100, "use 100ms or more");

export const httpUrl = z.url({ protocol: /^https?$/, error: "use an address that starts with http:// or https://" });

/** An address that is refused, with this message, if it holds a user name or a password. */
export function httpUrlWithoutLogin(message: string): typeof httpUrl {
  return httpUrl.refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), message);
}

/** A YAML list, or one comma-separated text. */
export const list = z
  .union([z.array(z.string()), z.string().transform((text) => text.split(/\s*,\s*/))], "use a list")
  .meta({ format: "list" });
