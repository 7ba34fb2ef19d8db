import pTimeout from "p-timeout";
import { problemAndRemedyOf } from "../base/errors.ts";

export interface Check {
  name: string;
  status: "ok" | "warn" | "fail" | "skip";
  detail: string;
  /** What to do about a warning or a failure. */
  fix: string | null;
}

/** What a check returns. A plain string is the detail of a check that passed. */
export type CheckResult = string | (Pick<Check, "status" | "detail"> & { fix?: string });

export const CHECK_TIMEOUT_MS = 90_000;
export const SEE_GMS_LOG = "look in GMS's log for the cause";

/** Runs one check, and never rejects. `fix` is shown for an error that has no remedy of its own. */
export async function check(name: string, fix: string, run: () => Promise<CheckResult>): Promise<Check> {
  try {
    const result = await pTimeout(run(), {
      milliseconds: CHECK_TIMEOUT_MS,
      message: `no answer in ${CHECK_TIMEOUT_MS / 1000} s`,
    });
    return { name, fix: null, ...(typeof result === "string" ? { status: "ok", detail: result } : result) };
  } catch (error) {
    const { problem, remedy = fix } = problemAndRemedyOf(error);
    return { name, status: "fail", detail: problem.replace(/\s+/g, " "), fix: remedy };
  }
}

export function skipped(name: string, detail: string): Check {
  return { name, status: "skip", detail, fix: null };
}
