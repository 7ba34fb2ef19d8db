import type { ComponentChildren, VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { hashOf } from "../address.ts";
import { call } from "../api.ts";
import { counted, labelOf, sentence } from "../format.ts";
import { Action, ActionWithDialog } from "../parts/action.tsx";
import { wordFor } from "../parts/badge.tsx";
import { Entity, entities, useLabels } from "../parts/entity.tsx";
import { factsOf } from "../parts/frame.tsx";
import { Time } from "../parts/time.tsx";
import { GuardLink } from "./links.tsx";

// What the list of guards and a guard's own page both show.

export type GuardView = Answer<"guards">["guards"][number];

type FactList = Record<string, ComponentChildren>;

export function reasonOf({ state, reason }: Pick<GuardView, "state" | "reason">): string | null {
  return reason && (state === "failing" ? `It ${reason}.` : sentence(reason));
}

export function GuardActions({ guard: { tableUrn: urn, state, incidentUrn } }: { guard: GuardView }): VNode {
  const name = useLabels()(urn);
  const incident = incidentUrn && "Its open incident is resolved.";
  const run = (): Promise<string> =>
    call("runGuard", { urn }).then((guard) => `The guard on ${name} ran: ${wordFor(guard.state).toLowerCase()}.`);
  const accept = (): Promise<string> => call("acceptGuard", { urn }).then(() => `${name} was accepted as it is.`);
  const remove = (): Promise<string> => call("removeGuard", { urn }).then(() => `${name} is no longer guarded.`);
  return (
    <div class="actions">
      <Action label="Run now" subject={name} run={run} />
      {state === "failing" && (
        <ActionWithDialog label="Accept" subject={name} question={`Accept ${name} as it is?`} run={accept}>
          <p>Do this if the change was intended. The table's current state becomes the guard's baseline. {incident}</p>
        </ActionWithDialog>
      )}
      <ActionWithDialog label="Remove" subject={name} question={`Remove the guard on ${name}?`} run={remove}>
        <p>Vigil stops probing this table and forgets its baseline. {incident}</p>
      </ActionWithDialog>
    </div>
  );
}

/** When it ran and will run, and what it found. */
export function runFactsOf(guard: GuardView): FactList {
  const { failingSince, lastRunAt, nextRunAt, failureClass, cadence, learnedDelayHours } = guard;
  return {
    "Failing since": failingSince && <Time at={failingSince} exact />,
    "Last run": lastRunAt ? <Time at={lastRunAt} /> : "Not yet",
    "Next run": nextRunAt && <Time at={nextRunAt} exact />,
    Failure: failureClass && labelOf(failureClass),
    Cadence: cadence && sentence(cadence),
    "Usual delay": learnedDelayHours !== null && counted(learnedDelayHours, "hour"),
    ...factsOf(guard.evidence),
  };
}

/** Where it leads. A symptom has no diagnosis of its own, so its link is to its culprit's. */
export function linkFactsOf({ tableUrn, incidentUrn, assertionUrn, symptomOf, watchedFor }: GuardView): FactList {
  const blamed = incidentUrn ? tableUrn : symptomOf[0];
  return {
    "Symptom of": symptomOf.length > 0 && (
      <span class="line">
        {symptomOf.map((culprit) => (
          <GuardLink key={culprit} table={culprit} />
        ))}
      </span>
    ),
    "Watched for": entities(watchedFor, { most: 3 }),
    See: (
      <span class="line">
        {blamed && <a href={hashOf({ section: "diagnoses", params: { model: blamed } })}>Diagnoses</a>}
        <Entity urn={tableUrn}>Table</Entity>
        {incidentUrn && (
          <Entity urn={incidentUrn} on={tableUrn}>
            Incident
          </Entity>
        )}
        <Entity urn={assertionUrn} on={tableUrn}>
          Assertion
        </Entity>
      </span>
    ),
  };
}
