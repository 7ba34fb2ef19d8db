import { isNil, mapValues, omitBy } from "es-toolkit";
import { clip } from "../base/text.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Diagnosis, Fault } from "../diagnosis/diagnosis.ts";
import type { Trigger } from "../incidents/api.ts";
import { faultsOf } from "../incidents/investigation.ts";
import { mostRelevantFirst } from "../incidents/investigation-views.ts";

// All that the endpoint is sent about a diagnosis, and so all that its answer may cite. Fields are picked one by one, so
// that a new one stays on this machine until it is listed here. Each is also in the report that DataHub is sent. Never
// list `recomputed`: src/diagnosis/shareable.ts says why.

/** These keep the prompt to a few thousand tokens, whatever the size of the lineage. */
const MOST = { faults: 3, tables: 10, changes: 3, names: 5, text: 400, diff: 1500 };

/** A saved diagnosis has a trigger. One that `vigil diagnose` makes by itself has none. */
export type Explainable = Diagnosis & { trigger?: Trigger };

export type Evidence = Record<string, unknown>;

const short = (text: string): string => clip(text, MOST.text);
const shortName = (urn: string): string => short(nameOf(urn));
const namesOf = (urns: string[]): string[] => urns.slice(0, MOST.names).map(shortName);

function withoutBlanks(fields: Evidence): Evidence {
  return omitBy(fields, (value) => isNil(value) || (Array.isArray(value) && value.length === 0));
}

function describeFault(fault: Fault): Evidence {
  return withoutBlanks({
    table: shortName(fault.urn),
    fault: fault.failureClass,
    column: fault.column && short(fault.column),
    since: fault.since,
    description: short(fault.description),
    figures: mapValues(fault.evidence, (value) => (typeof value === "string" ? short(value) : value)),
    sql_diff: fault.deploy && clip(fault.deploy.diff, MOST.diff),
    unchecked_inputs: namesOf(fault.unverifiedInputs),
  });
}

function describeAlarm({ metric, value, limits }: Trigger): Evidence | undefined {
  if (metric === null) return undefined;
  return withoutBlanks({ metric, value, upper_limit: limits?.above, lower_limit: limits?.below });
}

export function evidenceOf(diagnosis: Explainable): Evidence {
  const tables = mostRelevantFirst(diagnosis.evidence.filter(({ state }) => state !== "pass-through"));
  return withoutBlanks({
    subject: shortName(diagnosis.subjectUrn),
    as_of: diagnosis.asOf,
    alarm: diagnosis.trigger && describeAlarm(diagnosis.trigger),
    verdict: diagnosis.verdict,
    summary: short(diagnosis.summary),
    culprits: faultsOf(diagnosis).slice(0, MOST.faults).map(describeFault),
    tables: tables
      .slice(0, MOST.tables)
      .map(({ urn, state, why }) => ({ table: shortName(urn), state, why: short(why) })),
    changes_in_the_data: diagnosis.changes
      .slice(0, MOST.changes)
      .map(({ urn, description }) => ({ table: shortName(urn), description: short(description) })),
    affected_features: namesOf(diagnosis.affectedFeatures),
    next_step: diagnosis.nextStep && short(diagnosis.nextStep),
  });
}
