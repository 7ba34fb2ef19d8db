import { words } from "es-toolkit";
import { namedIn } from "../sql/names.ts";
import type { Dialect, TimeType } from "./dialect.ts";

export type Family = "integer" | "float" | "decimal" | "text" | "boolean" | TimeType | "other";

/**
 * Sorts type names into the families that probes read differently. The first match wins. Unlike the table that memories
 * use to compare two types, it matches by prefix and ignores sizes, so that a probe can read any column.
 */
const FAMILIES: [RegExp, Family | "timestamp"][] = [
  [/[[<]|^(array|struct|map|record|list|union)/, "other"],
  [/^timestamp_?(l?tz)|^timestamp.* with (local )?time zone|^timestamp.*timezone=true/, "instant"],
  [/^datetime|^timestamp_|^timestamp.* without/, "wall"],
  [/^timestamp/, "timestamp"],
  [/^date$/, "date"],
  [/^bool/, "boolean"],
  [/^u?(tiny|small|medium|big|huge)?int(eger|\d+)?\b|^(big|small)?serial/, "integer"],
  [/^(float|double|real)/, "float"],
  [/^(big)?(numeric|decimal)|^number|^fixed/, "decimal"],
  [/^(n?(var)?char|bpchar|(tiny|medium|long|ci)?text|string|clob)/, "text"],
];

export function familyOf(type: string, timestamp: TimeType = "wall"): Family {
  const family = FAMILIES.find(([pattern]) => pattern.test(type.trim().toLowerCase()))?.[1] ?? "other";
  return family === "timestamp" ? timestamp : family;
}

/** SQL for a value of this type as text. */
export function textOf(value: string, type: string, dialect: Dialect): string {
  return familyOf(type) === "boolean" && dialect.booleanText ? dialect.booleanText(value) : dialect.text(value);
}

export function isTimeType(family: Family): family is TimeType {
  return family === "date" || family === "wall" || family === "instant";
}

export function isNumberType(family: Family): boolean {
  return family === "integer" || family === "float" || family === "decimal";
}

/** `pickupAt`, `Pickup At` and `PICKUP_AT` are all `pickup_at`. */
export function plainName(name: string): string {
  return words(name).join("_").toLowerCase() || name;
}

function named(alternatives: string, position: "anywhere" | "last" = "anywhere"): (name: string) => boolean {
  const pattern = new RegExp(`(^|_)(${alternatives})${position === "last" ? "(_\\d+)?$" : "(_|$)"}`);
  return (name) => pattern.test(plainName(name));
}

export const isIdName = named(
  "id|uuid|guid|key|pk|sk|fk|no|nr|num|number|ref|hash|seq|[a-z]{3,}(?<!pa|val|vo|sol|hybr|liqu|rap|flu|hum)id",
  "last",
);

const isCategoryName = named(
  "code|cd|type|kind|status|state|category|class|tier|zone|region|zip|zipcode|postcode|phone|sku|version|flag|" +
    "year|quarter|month|week|day|hour|minute|dow|weekday|dayofweek|weekend|holiday|index|idx|rank|bucket|batch|run",
  "last",
);
const isFlagName = named("is|has");
const isRateName = named("per|last|prev|previous|next");

/** Whether a name suggests an identifier, a flag or a category. The mean of such a number says nothing. */
export function isCodeName(name: string): boolean {
  return isIdName(name) || isFlagName(name) || (isCategoryName(name) && !isRateName(name));
}

export const isTimeName = named(
  "at|on|ts|dt|ds|date|day|time|timestamp|datetime|epoch|jd|julian|hour|week|month|period|created|updated|modified|when|yyyymmdd|unix|utc|ms|us|ns|millis|micros|nanos",
);

/** What a time column says about its row, ordered from the best choice for dating the table's rows to the worst. */
export const TIME_ROLES = ["period", "event", "load", "update", "attribute"] as const;
export type TimeRole = (typeof TIME_ROLES)[number];

const ROLE_NAMES: [TimeRole, (name: string) => boolean][] = [
  ["period", named("ds|snapshot|partition|as_of|asof|(week|month|period)_(end|ending)|(event|business|report)_date")],
  [
    "attribute",
    named(
      "birth|birthday|birthdate|dob|born|expir[a-z]*|due|until|valid_to|deleted|cancell?ed|scheduled|planned|promised|" +
        "expected|estimated|eta|next|renewal|maturity|founded|hired?|released?|first",
    ),
  ],
  ["update", named("updated?|modified|changed|edited|last|valid_from|effective")],
  ["load", named("load(ed)?|ingest[a-z]*|etl|sync(ed)?|insert(ed)?|extract(ed)?|import(ed)?|emitted|refreshed")],
];

export function timeRoleOf(name: string): TimeRole {
  return ROLE_NAMES.find(([, matches]) => matches(name))?.[0] ?? "event";
}

/** Case-insensitive, with * for any text. */
export function matchesPattern(pattern: string, text: string): boolean {
  const lower = text.toLowerCase();
  const [head = "", ...parts] = pattern.toLowerCase().split("*");
  const tail = parts.pop();
  if (tail === undefined) return lower === head;
  let at = head.length;
  for (const part of parts) {
    const found = lower.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return lower.startsWith(head) && lower.endsWith(tail) && lower.length - tail.length >= at;
}

/** The column spelled the same, else the one that differs only in case. */
export function columnNamed<Named extends { name: string }>(columns: Named[], name: string): Named | undefined {
  const namesakes = namedIn(columns, name);
  return namesakes.find((column) => column.name === name) ?? namesakes[0];
}
