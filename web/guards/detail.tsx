import type { VNode } from "preact";
import type { Answer } from "../../src/api/endpoints.ts";
import { hashOf } from "../address.ts";
import { useAnswer } from "../api.ts";
import { duration, labelOf } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Entity, useLabels } from "../parts/entity.tsx";
import { Paged, paging } from "../parts/filters.tsx";
import { Card, Empty, Facts, factsOf, Heading, Loaded, Notice } from "../parts/frame.tsx";
import { Prose, Time } from "../parts/time.tsx";
import { GuardActions, linkFactsOf, reasonOf, runFactsOf } from "./parts.tsx";

type History = Answer<"explainGuard">;

function Run({ run }: { run: History["runs"][number] }): VNode {
  const reason = reasonOf(run);
  return (
    <li class="row run">
      <Badge of={run.state} />
      <div>
        <Time at={run.at} exact />
        {reason && (
          <p>
            <Prose text={reason} />
          </p>
        )}
        <Facts inline of={factsOf(run.evidence)} />
      </div>
    </li>
  );
}

function Incident({ incident }: { incident: History["incidents"][number] }): VNode {
  const { urn, tableUrn, summary, failureClass, openedAt, resolvedAt, resolution, closedBy, diagnosisIds } = incident;
  return (
    <li class="row run">
      <Badge of={resolvedAt === null ? "open" : closedBy === "removal" ? "dismissed" : "resolved"} />
      <div>
        <p>
          <strong>{labelOf(failureClass)}.</strong> <Prose text={`${summary}.`} />
        </p>
        <Facts
          inline
          of={{
            Opened: <Time at={openedAt} exact />,
            Lasted: resolvedAt && duration((Date.parse(resolvedAt) - Date.parse(openedAt)) / 1000),
            Resolution: resolution,
            See: (
              <span class="line">
                {diagnosisIds.map((id, at) => (
                  <a key={id} href={hashOf({ section: "diagnoses", id })}>
                    Diagnosis{diagnosisIds.length > 1 && ` ${at + 1}`}
                  </a>
                ))}
                <Entity urn={urn} on={tableUrn}>
                  Incident
                </Entity>
              </span>
            ),
          }}
        />
      </div>
    </li>
  );
}

function Details({ history: { guard, runs, totalRuns, incidents } }: { history: History }): VNode {
  const noRuns = <Empty title="No runs yet">Each run is listed here until it passes the retention period.</Empty>;
  return (
    <div class="stack">
      {guard ? (
        <Card title="Status">
          <Facts of={{ ...runFactsOf(guard), ...linkFactsOf(guard) }} />
        </Card>
      ) : (
        <Notice tone="info">This guard has been removed, so Vigil no longer probes the table.</Notice>
      )}
      <Card title="Incidents" aside={incidents.length === 0 && "No diagnosis has blamed this table"}>
        {incidents.length > 0 && (
          <ul class="rows">
            {incidents.map((incident) => (
              <Incident key={incident.urn} incident={incident} />
            ))}
          </ul>
        )}
      </Card>
      <Card title="Past runs" aside="Newest first">
        <Paged label="Runs" total={totalRuns} empty={noRuns}>
          {runs.map((run) => (
            <Run key={run.at} run={run} />
          ))}
        </Paged>
      </Card>
    </div>
  );
}

export function GuardPage({ urn }: { urn: string }): VNode {
  const query = useAnswer("explainGuard", { urn, ...paging() });
  const guard = query.data?.guard;
  const reason = guard && reasonOf(guard);
  return (
    <>
      <Heading back="guards" title={useLabels()(query.data?.tableUrn ?? urn)} lead={reason && <Prose text={reason} />}>
        {guard && (
          <div class="line">
            <Badge of={guard.state} />
            <GuardActions guard={guard} />
          </div>
        )}
      </Heading>
      <Loaded query={query}>{(history) => <Details history={history} />}</Loaded>
    </>
  );
}
