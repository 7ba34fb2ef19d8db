import type { Intent } from "../datahub/intent.ts";
import { entityTypeOf } from "../datahub/urn.ts";
import { assertionUrnOf, type Incident, newGuard } from "../incidents/guard.ts";
import { guardEntry, incidentEntry, runEntry } from "../incidents/guards/write-back.ts";
import type { OutboxEntry } from "../outbox/outbox.ts";
import { type Scratch, TEXT, TITLE } from "./scratch.ts";

/** What Vigil would write for a real guard, under scratch names. The guard's record is left out, since a daemon would load it. */
function renamed({ entities }: Scratch, entries: OutboxEntry[]): Intent[] {
  const { assertion, incident, note, source } = entities;
  const text = JSON.stringify(entries.flatMap(({ intents }) => intents));
  const intents: Intent[] = JSON.parse(text.replaceAll(assertionUrnOf(source.urn), assertion.urn));
  return intents.flatMap((intent) =>
    [assertion, incident, note]
      .filter(({ urn }) => entityTypeOf(urn) === entityTypeOf(intent.urn))
      .map(({ urn }) => ({ ...intent, urn })),
  );
}

/** To be written one after another: both types of assertion, then a failing run. */
export function guardIntents(scratch: Scratch): Intent[] {
  const { urn } = scratch.entities.source;
  const guard = newGuard(urn, Date.now());
  return renamed(scratch, [
    guardEntry({ ...guard, cadence: "static" }),
    guardEntry(guard),
    runEntry(urn, { at: Date.now(), status: "fail", reason: TEXT, failureClass: "stale", evidence: { lag_days: 3 } }),
  ]);
}

/** An open incident and its note, or their resolution. */
export function incidentIntents(scratch: Scratch, resolved = false): Intent[] {
  const wording = { summary: TITLE, text: TEXT, resolution: resolved ? TEXT : null };
  const times = { openedAt: Date.now(), resolvedAt: resolved ? Date.now() : null };
  const unlinked = { signature: "", owed: null, cases: [], subjects: [] };
  const incident: Incident = { number: 1, failureClass: "stale", ...wording, ...times, ...unlinked };
  return renamed(scratch, [incidentEntry(scratch.entities.source.urn, incident, scratch.actor)]);
}
