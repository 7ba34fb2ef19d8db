import type { VNode } from "preact";
import { useAnswer } from "../api.ts";
import { Badge } from "../parts/badge.tsx";
import { Labelled } from "../parts/entity.tsx";
import { Choices, Paged, paging } from "../parts/filters.tsx";
import { Empty, Facts, Heading, Loaded } from "../parts/frame.tsx";
import { choiceOf } from "../route.ts";
import { GuardLink } from "./links.tsx";
import { GuardActions, type GuardView, linkFactsOf, reasonOf, runFactsOf } from "./parts.tsx";

const STATES = ["failing", "error", "pending", "passing"] as const;

function Row({ guard }: { guard: GuardView }): VNode {
  const reason = reasonOf(guard);
  return (
    <li class="row">
      <Badge of={guard.state} />
      <div>
        <span class="title">
          <GuardLink table={guard.tableUrn} />
        </span>
        {reason && <p>{reason}</p>}
        <Facts inline of={runFactsOf(guard)} />
        <Facts inline of={linkFactsOf(guard)} />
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
      run <code>vigil guard watch</code> with the model's name.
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
            <Labelled among={guards.flatMap(({ tableUrn, symptomOf }) => [tableUrn, ...symptomOf])}>
              <Paged label="Guards" total={total} filtered={!!state} empty={empty}>
                {guards.map((guard) => (
                  <Row key={guard.tableUrn} guard={guard} />
                ))}
              </Paged>
            </Labelled>
          )}
        </Loaded>
      </div>
    </>
  );
}
