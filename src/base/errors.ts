/** The caller's input or settings are wrong. The message names the cause and is safe to show as it is. */
export class InputError extends Error {
  override name = "InputError";
}

/** Something that the caller named does not exist. */
export class NotFoundError extends InputError {
  override name = "NotFoundError";
}

/** A service is down, slow or refusing us for now. Work that meets this waits and never becomes a dead letter. */
export class UnavailableError extends Error {
  override name = "UnavailableError";
}

/** One line for any thrown value. A failed connection to a name with several addresses has an empty message. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
