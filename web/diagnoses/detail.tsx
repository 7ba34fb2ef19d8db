import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { percent } from "../../src/base/text.ts";
import { foldTwins } from "../../src/diagnosis/twins.ts";
import { daemon, useAnswer } from "../api.ts";
import { counted, labelOf } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Entity, entities, Labelled, useLabels } from "../parts/entity.tsx";
import { Card, Facts, Heading, Loaded, Notice } from "../parts/frame.tsx";
import { Prose, Time } from "../parts/time.tsx";
import { useChosenHop } from "./chosen-hop.ts";
import { Explanation } from "./explanation.tsx";
import { Hops } from "./hops.tsx";
import type { Diagnosis } from "./layout.ts";
import { Lineage } from "./lineage.tsx";
import { causeOf } from "./list.tsx";
import { Metric } from "./metric.tsx";
import { NextStep } from "./next-step.tsx";

/** Whoever is on call must warn the people behind each of these, so only a very long list is folded. */
const MOST_CONSUMERS = 30;

function Written({ diagnosis: { reportUrn, incidents } }: { diagnosis: Diagnosis }): VNode {
  const nameOf = useLabels();
  return (
    <ul class="entities">
      <li>
        <Entity urn={reportUrn}>Report</Entity>
      </li>
      {incidents.map(({ urn, tableUrn, assertionUrn }) => (
        <li key={urn} class="line">
          <Entity urn={urn} on={tableUrn}>
            Incident{incidents.length > 1 && ` on ${nameOf(tableUrn)}`}
          </Entity>
          <Entity urn={assertionUrn} on={tableUrn}>
            Assertion
          </Entity>
        </li>
      ))}
    </ul>
  );
}

function Verdict({ diagnosis }: { diagnosis: Diagnosis }): VNode {
  const { culprit, otherFaults, asOf, trigger, resolvedAt, incidents, status, state, metrics, recheckAt } = diagnosis;
  const fault = culprit && [
    labelOf(culprit.failureClass),
    culprit.column && ` in ${culprit.column}`,
    culprit.lagDays ? `, ${counted(culprit.lagDays, "day")} behind` : culprit.since && `, since ${culprit.since}`,
  ];
  const titles = new Map(diagnosis.dashboards?.map(({ urn, title }) => [urn, title]));
  const resolutions = incidents.flatMap(({ resolution }) => resolution ?? []);
  return (
    <Card title="Verdict" aside={`${percent(diagnosis.confidence)} confidence`}>
      <Facts
        of={{
          Subject: <Entity urn={diagnosis.subjectUrn} />,
          Culprit: culprit && entities([culprit.urn], { assets: true }),
          Fault: fault?.join(""),
          Owners: status !== "open" && entities(culprit?.owners ?? []),
          "Also broken": entities(otherFaults.map(({ urn }) => urn)),
          "Features reached": entities(diagnosis.affectedFeatures, { most: 6 }),
          Deployments: entities(diagnosis.deployments, { most: MOST_CONSUMERS }),
          "Other models": entities(diagnosis.otherModels, { most: MOST_CONSUMERS }),
          Dashboards: entities([...titles.keys()], { most: MOST_CONSUMERS, titles }),
          "Not probed": entities(diagnosis.unprobed, { most: 6 }),
          "Not verified": entities(diagnosis.unverified, { most: 6 }),
          "Started by": causeOf(trigger),
          "As of": asOf.includes("T") ? <Time at={asOf} exact /> : asOf,
          "Regressed with it": metrics.filter((metric) => metric !== trigger.metric).join(", "),
          "Next diagnosis": recheckAt && <Time at={recheckAt} exact />,
          Model: state === "repaired" && "Its metrics have not recovered yet.",
          [status === "dismissed" ? "Dismissed" : "Resolved"]: resolvedAt && <Time at={resolvedAt} exact />,
          Resolution: resolutions.join(" "),
          [daemon.value?.dryRun ? "Would be written" : "In DataHub"]: <Written diagnosis={diagnosis} />,
        }}
      />
    </Card>
  );
}

function Details({ diagnosis }: { diagnosis: Diagnosis }): VNode {
  const show = useChosenHop(diagnosis);
  return (
    <div class="stack">
      {diagnosis.retrying && <Notice tone="warn">A probe failed, so Vigil will diagnose this again.</Notice>}
      <NextStep diagnosis={diagnosis} />
      <Lineage diagnosis={diagnosis} show={show} />
      <div class="pair">
        <Metric diagnosis={diagnosis} />
        <Verdict diagnosis={diagnosis} />
      </div>
      <Explanation of={diagnosis.explanation} />
      <Hops diagnosis={diagnosis} />
    </div>
  );
}

/** The entities whose names must differ. A table's twins are drawn as that table, so they do not count. */
function entitiesIn(diagnosis: Diagnosis): string[] {
  return [...foldTwins(diagnosis).evidence.map(({ urn }) => urn), ...diagnosis.otherModels];
}

function Title({ diagnosis }: { diagnosis: Diagnosis | undefined }): VNode {
  const nameOf = useLabels();
  return (
    <Heading
      back="diagnoses"
      title={diagnosis ? nameOf(diagnosis.subjectUrn) : "Diagnosis"}
      lead={diagnosis && <Prose text={diagnosis.summary} />}
    >
      {diagnosis && (
        <span class="line quiet">
          <Time at={diagnosis.diagnosedAt} />
          <Badge of={diagnosis.verdict} />
          <Badge of={diagnosis.status} />
        </span>
      )}
    </Heading>
  );
}

export function DiagnosisPage({ id }: { id: string }): VNode {
  const query = useAnswer("explainDiagnosis", { id });
  const diagnosis = query.data;
  const among = useMemo(() => (diagnosis ? entitiesIn(diagnosis) : []), [diagnosis]);
  return (
    <Labelled among={among}>
      <Title diagnosis={diagnosis} />
      <Loaded query={query}>{(loaded) => <Details diagnosis={loaded} />}</Loaded>
    </Labelled>
  );
}
