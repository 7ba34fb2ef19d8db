import { takeRightWhile } from "es-toolkit";

/**
 * An error that may say how to fix it. Its message is the problem followed by the remedy, and `vigil doctor` shows the
 * two on separate lines.
 */
export class ActionableError extends Error {
  readonly problem: string;
  readonly remedy: string | undefined;

  constructor(problem = "", options: ErrorOptions & { remedy?: string } = {}) {
    super(options.remedy ? `${problem}: ${options.remedy}` : problem, options);
    this.problem = problem;
    this.remedy = options.remedy;
  }
}

/** The caller's input or settings are wrong. The message names the cause and is safe to show as it is. */
export class InputError extends ActionableError {
  override name = "InputError";
}

/** Something that the caller named does not exist. */
export class NotFoundError extends InputError {
  override name = "NotFoundError";
}

/** A name fits several things, and the caller must choose. The message lists them too. */
export class AmbiguousError extends InputError {
  override name = "AmbiguousError";
  readonly candidates: string[];

  constructor(message: string, candidates: string[]) {
    super(message);
    this.candidates = candidates;
  }
}

/** The caller's token does not allow what it asked for. */
export class ForbiddenError extends InputError {
  override name = "ForbiddenError";
}

/** The caller decided on something that has changed since they saw it, so they must look again. */
export class OutdatedError extends InputError {
  override name = "OutdatedError";
}

/** A service is down, slow or refusing us for now. Work that meets this waits and never becomes a dead letter. */
export class UnavailableError extends ActionableError {
  override name = "UnavailableError";
}

/** A service took too long over a request. It may be down, or the request may be more than it can do in that time. */
export class TimedOutError extends UnavailableError {}

/**
 * The stack frames of an error, without the message that precedes them. That is the original message, which may quote a
 * secret or a value. The error's causes are left out for the same reason.
 */
export function framesOf(error: unknown): string[] | undefined {
  if (!(error instanceof Error) || typeof error.stack !== "string") return undefined;
  const lines = error.stack.split("\n").slice(error.message.split("\n").length);
  const frames = takeRightWhile(lines, (line) => /^ {4}at .*(:\d+:\d+|<anonymous>|index \d+|:0x\w+)\)?$/.test(line));
  return frames.length > 0 ? frames.map((line) => line.trim()) : undefined;
}

/** The message of any thrown value. When no address of a host can be reached, Node throws an AggregateError with none. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** The problem that any thrown value describes, and its remedy if it has one. */
export function problemAndRemedyOf(error: unknown): { problem: string; remedy: string | undefined } {
  if (error instanceof ActionableError) return { problem: error.problem, remedy: error.remedy };
  return { problem: messageOf(error), remedy: undefined };
}

/** The `code` that Node or a database driver put on an error, or "" if there is none. */
export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code ?? "");
}
