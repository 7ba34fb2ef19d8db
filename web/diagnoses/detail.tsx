import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { percent } from "../../src/base/text.ts";
import { nameOf } from "../../src/datahub/urn.ts";
import { daemon, useAnswer } from "../api.ts";
import { counted, labelOf } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Entity, entities } from "../parts/entity.tsx";
import { Card, Facts, Heading, Loaded, Notice } from "../parts/frame.tsx";
import { Prose, Time } from "../parts/time.tsx";
import { replaceParams, route } from "../route.ts";
import { Explanation } from "./explanation.tsx";
import { anchorOf, Hops } from "./hops.tsx";
import type { Diagnosis } from "./layout.ts";
import { Lineage } from "./lineage.tsx";
import { causeOf } from "./list.tsx";
import { Metric } from "./metric.tsx";

function Written({ diagnosis: { reportUrn, incidents } }: { diagnosis: Diagnosis }): VNode {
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
            Guard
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
  const resolutions = incidents.flatMap(({ resolution }) => resolution ?? []);
  return (
    <Card title="Verdict" aside={`${percent(diagnosis.confidence)} confidence`}>
      <Facts
        of={{
          Subject: <Entity urn={diagnosis.subjectUrn} />,
          Culprit: culprit && entities([culprit.urn], { assets: true }),
          Fault: fault?.join(""),
          Owners: entities(culprit?.owners ?? []),
          "Next step": diagnosis.nextStep,
          "Also broken": entities(otherFaults.map(({ urn }) => urn)),
          "Features reached": entities(diagnosis.affectedFeatures, { most: 6 }),
          Deployments: entities(diagnosis.deployments, { most: 6 }),
          "Other models": entities(diagnosis.otherModels, { most: 6 }),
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
  const { hop } = route.value.params;
  // Choosing the same hop again goes to it again.
  const [choices, setChoices] = useState(0);
  useEffect(() => {
    const evidence = hop ? document.getElementById(anchorOf(hop)) : null;
    evidence?.focus({ preventScroll: true });
    evidence?.scrollIntoView({ block: "center" });
  }, [hop, choices]);
  const show = (urn: string): void => {
    replaceParams({ hop: urn });
    setChoices(choices + 1);
  };
  return (
    <div class="stack">
      {diagnosis.retrying && <Notice tone="warn">A probe failed, so Vigil will diagnose this again.</Notice>}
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

export function DiagnosisPage({ id }: { id: string }): VNode {
  const query = useAnswer("explainDiagnosis", { id });
  const diagnosis = query.data;
  return (
    <>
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
      <Loaded query={query}>{(loaded) => <Details diagnosis={loaded} />}</Loaded>
    </>
  );
}
