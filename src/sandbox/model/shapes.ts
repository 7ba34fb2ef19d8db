import { isPlainObject, memoize } from "es-toolkit";
import { Refusal } from "./refusal.ts";
import { type Aspect, MODEL } from "./registry.ts";

/** Returns the value as GMS stores it, or throws a `Mismatch`. With `partial`, required fields may be absent. */
type Reader = (value: unknown, partial: boolean) => unknown;

/** A value that does not fit its type. The path is added as the error propagates, so valid aspects do not pay to track it. */
class Mismatch extends Error {
  readonly path: (string | number)[] = [];
}

function readAt(step: string | number, read: Reader, value: unknown, partial: boolean): unknown {
  try {
    return read(value, partial);
  } catch (error) {
    if (error instanceof Mismatch) error.path.unshift(step);
    throw error;
  }
}

function scalar(expected: string, fits: (value: unknown) => boolean): Reader {
  return (value) => {
    if (!fits(value)) throw new Mismatch(`${JSON.stringify(value)} is not ${expected}`);
    return value;
  };
}

const readText = scalar("a string", (value) => typeof value === "string");
const readNumber = scalar("a number", (value) => typeof value === "number");
const readObject = scalar("an object", isPlainObject) as (value: unknown) => Aspect;
const readArray = scalar("an array", Array.isArray) as (value: unknown) => unknown[];
const readMissing: Reader = () => {
  throw new Mismatch("field is required but not found and has no default value");
};

const PRIMITIVES: Record<string, Reader> = {
  string: readText,
  int: readNumber,
  long: readNumber,
  float: readNumber,
  double: readNumber,
  boolean: scalar("a boolean", (value) => typeof value === "boolean"),
  bytes: scalar("bytes, one to a character", (value) => typeof value === "string" && !/[\u0100-\uffff]/.test(value)),
};

function urnReader(entityType: string): Reader {
  const pattern = new RegExp(`^urn:li:${entityType || "\\w+"}:.`, "s");
  return scalar(`a ${entityType} URN`.replace("  ", " "), (value) => typeof value === "string" && pattern.test(value));
}

/** GMS drops the fields that it does not know. */
function recordReader(fields: Record<string, string>): Reader {
  const types = new Map(Object.entries(fields).map(([name, type]) => [name, type.replace("?", "")]));
  const required = Object.keys(fields).filter((name) => !fields[name]?.endsWith("?"));
  return (value, partial) => {
    const [given, kept]: [Aspect, Aspect] = [readObject(value), {}];
    for (const name in given) {
      const type = types.get(name);
      if (type) kept[name] = readAt(name, readerFor(type), given[name], partial);
    }
    if (!partial) for (const name of required) if (!(name in kept)) readAt(name, readMissing, undefined, partial);
    return kept;
  };
}

function unionReader(members: Record<string, string>): Reader {
  return (value, partial) => {
    const given = readObject(value);
    const [key = "", another] = Object.keys(given);
    if (partial && !key) return {};
    if (another || !Object.hasOwn(members, key)) throw new Mismatch(`it must hold one of ${Object.keys(members)}`);
    return { [key]: readAt(key, readerFor(members[key] as string), given[key], partial) };
  };
}

/** Readers are made on first use, which also lets a record contain itself. */
const readerFor: (type: string) => Reader = memoize((type: string): Reader => {
  const inner = type.slice(0, -2);
  if (type.endsWith("[]")) {
    return (value, partial) => readArray(value).map((one, index) => readAt(index, readerFor(inner), one, partial));
  }
  if (type.endsWith("{}")) {
    return (value, partial) => {
      const entries = Object.entries(readObject(value));
      return Object.fromEntries(entries.map(([key, one]) => [key, readAt(key, readerFor(inner), one, partial)]));
    };
  }
  if (type.startsWith("urn:")) return urnReader(type.slice("urn:".length));
  const [symbols, members] = [MODEL.enums[type], MODEL.unions[type]];
  if (symbols) return scalar("an enum symbol", (value) => symbols.includes(value as string));
  return PRIMITIVES[type] ?? (members ? unionReader(members) : recordReader(MODEL.records[type] ?? {}));
});

/** Checks an aspect against DataHub's model, and returns a copy without the fields that the model lacks. */
export function conform(aspectName: string, value: unknown, partial = false): Aspect {
  try {
    return readerFor(MODEL.aspects[aspectName]?.record ?? "")(value, partial) as Aspect;
  } catch (error) {
    if (!(error instanceof Mismatch)) throw error;
    throw new Refusal("validation", `Invalid ${aspectName}: ERROR :: /${error.path.join("/")} :: ${error.message}`);
  }
}
