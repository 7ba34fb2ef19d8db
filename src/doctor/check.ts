import pTimeout from "p-timeout";
import { messageOf } from "../base/errors.ts";

export interface Check {
  name: string;
  status: "ok" | "warn" | "fail" | "skip";
  detail: string;
  /** What to do about a warning or a failure. */
  fix: string | null;
}

/** Text alone means that all is well. */
export type Outcome = string | (Pick<Check, "status" | "detail"> & { fix?: string });

export const CHECK_TIMEOUT_MS = 90_000;

/** Vigil's own errors end in their remedy. */
const REMEDY = /^(.*?): ((?:set|check|grant|run|stop|upgrade) .*)$/;

/** Never rejects. `fix` is for a failure that does not name its own. */
export async function check(name: string, fix: string, look: () => Promise<Outcome>): Promise<Check> {
  try {
    const outcome = await pTimeout(look(), {
      milliseconds: CHECK_TIMEOUT_MS,
      message: `no answer in ${CHECK_TIMEOUT_MS / 1000} s`,
    });
    return { name, fix: null, ...(typeof outcome === "string" ? { status: "ok", detail: outcome } : outcome) };
  } catch (error) {
    const message = messageOf(error).replace(/\s+/g, " ");
    const [, detail = message, remedy = fix] = REMEDY.exec(message) ?? [];
    return { name, status: "fail", detail, fix: remedy };
  }
}

export function skipped(name: string, detail: string): Check {
  return { name, status: "skip", detail, fix: null };
}
