/** The fields that lead a change-log record, in either of its encodings. */
export interface Envelope {
  entityType: string;
  entityUrn: string | null;
  changeType: string;
  aspectName: string | null;
}

const MAX_URN_LENGTH = 2000;

/** The record's URN, if it is one that the ledger can store. This runs for every change, so it parses nothing. */
export function urnOf({ entityUrn }: Envelope): string {
  if (!entityUrn?.startsWith("urn:li:") || entityUrn.includes("\0")) throw new Error("the record has no entity URN");
  if (entityUrn.length > MAX_URN_LENGTH) throw new Error(`the entity URN is over ${MAX_URN_LENGTH} characters long`);
  return entityUrn;
}

/** Parses JSON with an error that does not quote it. The text may be a memory's, and errors reach logs and dead letters. */
export function parseUnquoted(json: string, what: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    throw new Error(`${what} is not JSON`);
  }
}

/** In change-data-capture mode a deletion carries the deleted value where the new one would be. */
export function parseAspect(changeType: string, value: Buffer | undefined): unknown {
  return value && changeType !== "DELETE" ? parseUnquoted(value.toString(), "the aspect") : undefined;
}
