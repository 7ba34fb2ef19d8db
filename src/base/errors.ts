import { takeRightWhile } from "es-toolkit";

/** The caller's input or settings are wrong. The message names the cause and is safe to show as it is. */
export class InputError extends Error {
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
export class UnavailableError extends Error {
  override name = "UnavailableError";
}

/** A service took too long over a request. It may be down, or the request may be more than it can do in that time. */
export class TimedOutError extends UnavailableError {}

/**
 * Where an error was thrown. A stack begins with the message as it was at first, which may have quoted a secret or a
 * value, so only the frames are kept. Causes are left out for the same reason.
 */
export function framesOf(error: unknown): string[] | undefined {
  if (!(error instanceof Error) || typeof error.stack !== "string") return undefined;
  const lines = error.stack.split("\n").slice(error.message.split("\n").length);
  const frames = takeRightWhile(lines, (line) => /^ {4}at .*(:\d+:\d+|<anonymous>|index \d+|:0x\w+)\)?$/.test(line));
  return frames.length > 0 ? frames.map((line) => line.trim()) : undefined;
}

/** One line for any thrown value. A failed connection to a name with several addresses has an empty message. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
