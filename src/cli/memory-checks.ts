import { type Command, Option } from "commander";
import type { Question } from "../api/endpoints.ts";
import { InputError } from "../base/errors.ts";

// The flags for a memory's expiry date and check.

export interface CheckFlags {
  expiresAt?: string;
  /** False for --no-expiry. */
  expiry?: boolean;
  /** False for --no-check. */
  check?: string | false;
  expect?: string;
  tolerance?: string;
}

type Given = Pick<Question<"amend">, "expiresAt" | "check">;

export function addCheckOptions(command: Command): Command {
  return command
    .option("--expires-at <when>", "when to withdraw it: a duration such as 30d, a date or an ISO time")
    .option("--check <sql>", "a SELECT that returns one number or boolean, and proves it")
    .option("--expect <answer>", "what the check returns while it is true: a number, true or false")
    .option("--tolerance <amount>", "how far the answer may be from that, such as 100 or 5%");
}

export function addRemovalOptions(command: Command): Command {
  return command
    .addOption(new Option("--no-expiry", "remove its expiry date").conflicts("expiresAt"))
    .option("--no-check", "remove its check");
}

/** A comma separates thousands in some countries and decimals in others, so it is refused. */
function numberOf(flag: string, text: string): number {
  if (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text.trim())) return Number(text);
  throw new InputError(`${flag}: ${text} is not a plain number, such as 4200 or 0.25`);
}

function checkOf({ check: sql, expect, tolerance }: CheckFlags): Given["check"] {
  if (typeof sql !== "string") {
    if (expect !== undefined || tolerance !== undefined) throw new InputError("--expect and --tolerance need --check");
    return sql === false ? null : undefined;
  }
  if (expect === undefined) throw new InputError("--check needs --expect, the answer that the query should give");
  const answer = /^(true|false)$/i.test(expect) ? expect.toLowerCase() === "true" : numberOf("--expect", expect);
  if (tolerance === undefined) return { sql, expect: answer };
  const amount = numberOf("--tolerance", tolerance.replace(/%$/, ""));
  return { sql, expect: answer, [tolerance.endsWith("%") ? "tolerancePercent" : "tolerance"]: amount };
}

/** Turns these flags into the fields that the daemon takes, and leaves the others as they are. */
export function withCheckInput<Flags extends CheckFlags>(flags: Flags): Omit<Flags, keyof CheckFlags> & Given {
  const { expiresAt, expiry, check: _check, expect: _expect, tolerance: _tolerance, ...others } = flags;
  return { ...others, expiresAt: expiry === false ? null : expiresAt, check: checkOf(flags) };
}
