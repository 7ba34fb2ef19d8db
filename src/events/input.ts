import { DateTime } from "luxon";
import { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import { clip } from "../base/text.ts";
import { nameOrUrn } from "../datahub/reference.ts";
import { entityTypeOf, isUrn } from "../datahub/urn.ts";
import type { Unreadable } from "./event.ts";

export const MAX_DEPTH = 32;
/** This allows for a sender's wrong time zone. A point further in the future would make every correct one look late. */
export const MAX_AHEAD_MS = 24 * 3600 * 1000;

const SAMPLE_BYTES = 1024;
const DIAGNOSED_TYPES = ["mlModelGroup", "mlModel", "mlModelDeployment", "dataset", "dashboard"];
const TIME_FORMAT = "use an ISO 8601 time, such as 2026-03-01T06:00:00Z";

/** Postgres refuses NUL and half a surrogate pair, and one such value would hold up its whole batch for ever. */
const UNSTORABLE = /[\p{Cc}\p{Cs}]/gu;

export function plainText(maxLength: number): z.ZodString {
  return z
    .string("use text")
    .trim()
    .min(1, "must not be empty")
    .max(maxLength, `use at most ${maxLength} characters`)
    .refine((text) => text.search(UNSTORABLE) < 0, "remove the control characters");
}

/** What a metric or an alert is about. */
export const measuredSubject = nameOrUrn.refine(
  (given) => !isUrn(given) || DIAGNOSED_TYPES.includes(entityTypeOf(given)),
  "use the name or URN of a model, a model group, a deployment, a dataset or a dashboard",
);

/** A time without an offset is UTC, so that it means the same on every replica. NaN if the text is not a time. */
export function millisOf(text: string): number {
  if (text.length > 40 || !/^\d{4}-\d\d-\d\d/.test(text)) return Number.NaN;
  return DateTime.fromISO(text.replace(" ", "T"), { zone: "utc" }).toMillis();
}

export const isoTime = z.string(TIME_FORMAT).refine((text) => millisOf(text) >= 0, TIME_FORMAT);

/** Returns the time in milliseconds, or throws if it is too far in the future. */
export function notFarAhead(field: string, time: string, now: number): number {
  const millis = millisOf(time);
  if (millis > now + MAX_AHEAD_MS) throw new InputError(`${field}: ${time} is more than 24 hours in the future`);
  return millis;
}

/** Parses the input, or throws an InputError that names the first few fields at fault. */
export function validate<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input, { reportInput: true });
  if (parsed.success) return parsed.data;
  const causes = parsed.error.issues.map(({ path, input, message }) =>
    path.length === 0 ? message : `${z.core.toDotPath(path)}: ${input === undefined ? "is required" : message}`,
  );
  throw new InputError(causes.slice(0, 5).join("; "));
}

export function checkDepth(value: unknown, depth = 1): void {
  if (value === null || typeof value !== "object") return;
  if (depth > MAX_DEPTH) throw new InputError(`JSON is nested more than ${MAX_DEPTH} levels deep`);
  for (const inner of Object.values(value)) checkDepth(inner, depth + 1);
}

export function unreadable(origin: string, cause: unknown, bytes: Buffer | null): Unreadable {
  return {
    origin,
    cause: clip(messageOf(cause), 500, "").replace(UNSTORABLE, " "),
    sample: bytes?.toString("base64", 0, SAMPLE_BYTES) ?? "",
  };
}
