import type { VNode } from "preact";
import type { Answer } from "../src/api/endpoints.ts";
import { nameOf } from "../src/datahub/urn.ts";
import { hashOf } from "./address.ts";
import { call, useAnswer } from "./api.ts";
import { counted, labelOf, sentence } from "./format.ts";
import { ActionWithDialog } from "./parts/action.tsx";
import { Badge } from "./parts/badge.tsx";
import { Entity, entities } from "./parts/entity.tsx";
import { Choices, Paged, paging } from "./parts/filters.tsx";
import { Empty, Facts, factsOf, Heading, Loaded } from "./parts/frame.tsx";
import { Time } from "./parts/time.tsx";
import { choiceOf } from "./route.ts";

type GuardView = Answer<"guards">["guards"][number];

const STATES = ["failing", "error", "pending", "passing"] as const;

function GuardActions({ guard: { tableUrn: urn, state, incidentUrn } }: { guard: GuardView }): VNode {
  const name = nameOf(urn);
  const incident = incidentUrn && "Its open incident is resolved.";
  const accept = (): Promise<string> => call("acceptGuard", { urn }).then(() => `${name} was accepted as it is.`);
  const remove = (): Promise<string> => call("removeGuard", { urn }).then(() => `${name} is no longer guarded.`);
  return (
    <div class="actions">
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

function Row({ guard }: { guard: GuardView }): VNode {
  const { tableUrn, state, reason, failureClass, lastRunAt, learnedDelayHours, incidentUrn } = guard;
  const diagnoses = <a href={hashOf({ section: "diagnoses", params: { model: tableUrn } })}>Diagnoses</a>;
  return (
    <li class="row">
      <Badge of={state} />
      <div>
        <span class="title">
          <Entity urn={tableUrn} />
        </span>
        {reason && <p>{state === "failing" ? `It ${reason}.` : sentence(reason)}</p>}
        <Facts
          inline
          of={{
            "Last run": lastRunAt ? <Time at={lastRunAt} /> : "Not yet",
            "Next run": guard.nextRunAt && <Time at={guard.nextRunAt} exact />,
            Failure: failureClass && labelOf(failureClass),
            Cadence: guard.cadence && sentence(guard.cadence),
            "Usual delay": learnedDelayHours !== null && counted(learnedDelayHours, "hour"),
            ...factsOf(guard.evidence),
          }}
        />
        <Facts
          inline
          of={{
            "Symptom of": entities(guard.symptomOf, { most: 3 }),
            "Watched for": entities(guard.watchedFor, { most: 3 }),
            See: (
              <span class="line">
                {incidentUrn && diagnoses}
                {incidentUrn && (
                  <Entity urn={incidentUrn} on={tableUrn}>
                    Incident
                  </Entity>
                )}
                <Entity urn={guard.assertionUrn} on={tableUrn}>
                  Assertion
                </Entity>
              </span>
            ),
          }}
        />
      </div>
      <GuardActions guard={guard} />
    </li>
  );
}

export function GuardList(): VNode {
  const state = choiceOf("state", STATES);
  const query = useAnswer("guards", { state, ...paging() });
  const empty = (
    <Empty title="No guards yet">
      Vigil guards a table once a diagnosis has blamed it. To guard every table above a model before anything breaks,
      run <code>vigil guard watch</code> with the model's URN.
    </Empty>
  );
  return (
    <>
      <Heading title="Guards" lead="Tables that Vigil probes when their loads fall due, failing ones first." />
      <div class="card">
        <div class="filters">
          <Choices name="state" choices={STATES} />
        </div>
        <Loaded query={query}>
          {({ total, guards }) => (
            <Paged label="Guards" total={total} filtered={!!state} empty={empty}>
              {guards.map((guard) => (
                <Row key={guard.tableUrn} guard={guard} />
              ))}
            </Paged>
          )}
        </Loaded>
      </div>
    </>
  );
}
