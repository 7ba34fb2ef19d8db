import { sortBy } from "es-toolkit";
import { ActionableError } from "../base/errors.ts";

/** Why GMS turned a request down: a lost write race, a missing privilege, a bad request, or a fault of its own. */
export type RefusalReason = "conflict" | "forbidden" | "invalid" | "failed";

/**
 * GMS is up and refused this one request. GMS quotes what it was sent in its refusals, so the message holds only the
 * status, a URN from the request and Vigil's own words.
 */
export class GmsError extends ActionableError {
  override name = "GmsError";
  readonly status: number;
  readonly reason: RefusalReason;

  constructor(status: number, problem: string, reason: RefusalReason = "failed", remedy?: string) {
    super(problem, { remedy });
    this.status = status;
    this.reason = reason;
  }
}

/** Someone else wrote an aspect after we read it. Read again and decide again. */
export class ConflictError extends GmsError {
  override name = "ConflictError";

  constructor(status: number, message: string) {
    super(status, message, "conflict");
  }
}

/** Rest.li and OpenAPI name the field differently, and Rest.li may add a stack trace beside it. */
function explanationIn(body: string): string {
  try {
    const { message, error } = JSON.parse(body) as { message?: unknown; error?: unknown };
    return String(message ?? error ?? "");
  } catch {
    return "";
  }
}

/** Rest.li answers 422 for every validator. The validator's verdict comes last, after any aspect that is quoted. */
export function reasonFor(status: number, body: string): RefusalReason {
  if (status === 403) return "forbidden";
  if (status === 412) return "conflict";
  if (status >= 500) return "failed";
  const explanation = explanationIn(body);
  const verdict = explanation.slice(Math.max(explanation.lastIndexOf(", subType="), 0));
  if (/^, subType=PRECONDITION, msg=Expected version -?\d+, actual version -?\d+\)]}$/.test(verdict)) return "conflict";
  return /^, subType=(AUTHORIZATION, |VALIDATION, msg=Unauthorized )/.test(verdict) ? "forbidden" : "invalid";
}

/** Which of a request's URNs the refusal names first. Where one URN is the start of another, the longer one wins. */
export function refusedUrn(body: string, urns: readonly string[]): string | undefined {
  const explanation = explanationIn(body);
  const named = [...new Set(urns)].map((urn) => ({ urn, at: explanation.indexOf(urn) }));
  if (named.length === 1) return urns[0];
  const found = named.filter(({ at }) => at >= 0);
  return sortBy(found, ["at", ({ urn }) => -urn.length])[0]?.urn;
}

/** What to grant so that Vigil may write these types of entity. From 1.8, creating a property takes a privilege of its own. */
export function privilegeToWrite(entityTypes: readonly string[]): string {
  return entityTypes.includes("structuredProperty") ? "EDIT_ENTITY and MANAGE_STRUCTURED_PROPERTIES" : "EDIT_ENTITY";
}
