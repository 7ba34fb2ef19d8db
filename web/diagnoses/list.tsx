import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { percent } from "../../src/base/text.ts";
import { hashOf } from "../address.ts";
import { useAnswer } from "../api.ts";
import { numeral } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Entity, Labelled, useLabels } from "../parts/entity.tsx";
import { Choices, Paged, paging, TextFilter } from "../parts/filters.tsx";
import { Empty, Facts, Heading, Loaded } from "../parts/frame.tsx";
import { Prose, Time } from "../parts/time.tsx";
import { choiceOf, route } from "../route.ts";

type DiagnosisRow = Answer<"diagnoses">["diagnoses"][number];

const STATUSES = ["open", "resolved", "dismissed"] as const;

/** What started a diagnosis. */
export function causeOf({ kind, metric, value }: DiagnosisRow["trigger"]): string {
  const reading = metric === null ? "" : `${metric}${value === null ? "" : ` at ${numeral(value)}`}`;
  const causes = {
    metric: reading,
    alert: `An alert${reading && `: ${reading}`}`,
    guard: "A guard",
    request: "A request",
  };
  return causes[kind];
}

function Row({ diagnosis }: { diagnosis: DiagnosisRow }): VNode {
  const { id, verdict, status, subjectUrn, culpritUrn, summary, trigger, confidence, diagnosedAt } = diagnosis;
  const nameOf = useLabels();
  return (
    <li class="row wide">
      <Badge of={verdict} />
      <div>
        <a class="title" href={hashOf({ section: "diagnoses", id })}>
          <bdi>{nameOf(subjectUrn)}</bdi>
        </a>
        <p>
          <Prose text={summary} />
        </p>
        <Facts
          inline
          of={{
            Culprit: culpritUrn && <Entity urn={culpritUrn} />,
            "Started by": causeOf(trigger),
            Confidence: percent(confidence),
          }}
        />
      </div>
      <span class="line quiet">
        <Time at={diagnosedAt} />
        <Badge of={status} />
      </span>
    </li>
  );
}

export function DiagnosisList(): VNode {
  const model = route.value.params.model || undefined;
  const status = choiceOf("status", STATUSES);
  const query = useAnswer("diagnoses", { model, status, ...paging() });
  const empty = (
    <Empty title="No diagnoses yet">
      Vigil diagnoses a model when one of its metrics regresses or a guard fails. Send metrics to{" "}
      <code>POST /api/metrics</code>, or start one now with <code>vigil diagnose MODEL --apply</code>.
    </Empty>
  );
  return (
    <>
      <Heading title="Diagnoses" lead="When a model got worse: whether the pipeline broke, or the world changed." />
      <div class="card">
        <div class="filters">
          <Choices name="status" choices={STATUSES} />
          <TextFilter name="model" label="Filter by model or table" />
        </div>
        <Loaded query={query}>
          {({ total, diagnoses }) => (
            <Labelled among={diagnoses.flatMap(({ subjectUrn, culpritUrn }) => [subjectUrn, culpritUrn ?? subjectUrn])}>
              <Paged label="Diagnoses" total={total} filtered={!!(model || status)} empty={empty}>
                {diagnoses.map((diagnosis) => (
                  <Row key={diagnosis.id} diagnosis={diagnosis} />
                ))}
              </Paged>
            </Labelled>
          )}
        </Loaded>
      </div>
    </>
  );
}
