import type { Entities } from "../datahub/converge.ts";
import { type Intent, type Wording, wordingOf } from "../datahub/intent.ts";
import { envelopeOf } from "../datahub/resources.ts";
import { recordIn } from "./records.ts";
import type { StoredEntry } from "./store.ts";

// GMS stores only a few hundred aspects a second, and an expiry is four of them. When many memories expire together,
// the one aspect that stops a text from being served is written for all of them before any of the other three.

/** Fewer than this are quickly written whole, which keeps each in one transaction. */
const MANY = 20;

/** The entry cut down to its notice, if that is not up yet and the wording that it replaces is safe in its record. */
function noticeAlone(entry: StoredEntry, entities: Entities): StoredEntry[] {
  const [record, document] = [recordIn(entry.intents), entry.intents.find(({ claim }) => claim?.notice)];
  if (!record || !document?.claim) return [];
  const { urn, claim } = document;
  const [stored, info] = [entities.get(record.urn), entities.get(urn)?.aspects.documentInfo];
  if (!stored || !info || wordingOf(info, claim) !== "claim") return [];
  const original = envelopeOf(stored).record as Partial<Wording> | undefined;
  if (original?.title !== claim.title || original.text !== claim.text) return [];
  // An empty aspect matches any, so the record is still read, to see if it is newer, and is never written.
  const unwritten: Intent = { urn: record.urn, create: "never", aspects: { platformResourceInfo: {} } };
  return [{ ...entry, intents: [unwritten, { urn, create: "never", claim }] }];
}

/** The notices to write ahead of the rest of their entries. */
export function noticesToWriteFirst(entries: StoredEntry[], entities: Entities): StoredEntry[] {
  const notices = entries.flatMap((entry) => noticeAlone(entry, entities));
  return notices.length >= MANY ? notices : [];
}
