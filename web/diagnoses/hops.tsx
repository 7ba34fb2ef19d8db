import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { foldTwins } from "../../src/diagnosis/twins.ts";
import { numeral, sentence } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Entity, entities, useLabels } from "../parts/entity.tsx";
import { Card, Facts, Notice } from "../parts/frame.tsx";
import { Prose } from "../parts/time.tsx";
import { route } from "../route.ts";
import { Chart, timeOf } from "./chart.tsx";
import { FindingEvidence } from "./finding.tsx";
import { bySeverity, type Diagnosis, faultsOf, type Hop } from "./layout.ts";
import { kindOf } from "./lineage.tsx";

const FIRST_SHOWN = 24;

export const anchorOf = (urn: string): string => `hop-${encodeURIComponent(urn)}`;

function Rows({ hop: { periods, cadence }, name }: { hop: Hop; name: string }): VNode {
  const period = cadence === "weekly" || cadence === "monthly" ? "period" : "day";
  return (
    <Chart
      label={`Rows per ${period} in ${name}, against its baseline`}
      times={periods.map(({ date }) => timeOf(date))}
      series={[
        { label: "Rows", look: "bars", colour: "--bars", values: periods.map(({ rows }) => rows) },
        { label: "Baseline", look: "dashes", colour: "--text", values: periods.map(({ expected }) => expected) },
      ]}
      height={130}
    />
  );
}

/** The attributes that let a hop's evidence be linked to and focused. */
function target({ urn }: Hop): { id: string; tabIndex: number; "aria-current": "true" | undefined } {
  return { id: anchorOf(urn), tabIndex: -1, "aria-current": route.value.params.hop === urn ? "true" : undefined };
}

/** A diagnosis that was restored from DataHub has a culprit's query and diff only in its fault. */
function findingsOf({ urn, findings }: Hop, diagnosis: Diagnosis): Hop["findings"] {
  const { query, deploy } = faultsOf(diagnosis).find((fault) => fault.urn === urn) ?? {};
  return findings.map((finding, at) => (at === 0 ? { query, deploy, ...finding } : finding));
}

function Table({ hop, diagnosis }: { hop: Hop; diagnosis: Diagnosis }): VNode {
  const { urn, state, why, configure, periods } = hop;
  const [name, findings] = [useLabels()(urn), findingsOf(hop, diagnosis)];
  const inputs = diagnosis.edges.flatMap(({ upstream, downstream }) => (downstream === urn ? upstream : []));
  const changes = diagnosis.changes.filter((change) => change.urn === urn);
  return (
    <li class={`hop ${state}`} {...target(hop)}>
      <div class="line">
        <h3>
          <Entity urn={urn} />
        </h3>
        <span class="end">
          <Badge of={state} />
        </span>
      </div>
      {periods.length > 0 && !findings.some(({ chart }) => chart) && <Rows hop={hop} name={name} />}
      {!findings.some(({ description }) => description === why) && (
        <p>
          <Prose text={sentence(why)} />
        </p>
      )}
      {findings.map((finding) => (
        <FindingEvidence key={`${finding.failureClass} ${finding.description}`} finding={finding} table={name} />
      ))}
      {changes.map(({ description }) => (
        <Notice key={description} tone="info">
          <Prose text={`A change entered here: ${description}.`} />
        </Notice>
      ))}
      {hop.notes?.map((note) => (
        <p key={note} class="quiet">
          <Prose text={`It ${note}.`} />
        </p>
      ))}
      {configure && <Notice tone="info">To see more: {configure}</Notice>}
      <Facts
        inline
        of={{
          Platform: kindOf(hop),
          Cadence: hop.cadence,
          "Time column": hop.timeColumn && <code>{hop.timeColumn}</code>,
          "Fed by": entities(inputs, { most: 3 }),
          "Caused by": entities(hop.causedBy, { most: 3 }),
        }}
      />
    </li>
  );
}

/** The evidence at every hop: tables with their rows, the most severe first, and then those that hold no data. */
export function Hops({ diagnosis: whole }: { diagnosis: Diagnosis }): VNode {
  const diagnosis = useMemo(() => ({ ...whole, ...foldTwins(whole) }), [whole]);
  const [all, setAll] = useState(false);
  const hops = bySeverity(diagnosis);
  const tables = hops.filter(({ state }) => state !== "pass-through");
  const passed = hops.slice(tables.length);
  const shown = tables.filter(({ urn }, at) => all || at < FIRST_SHOWN || urn === route.value.params.hop);
  return (
    <>
      {tables.length > 0 && (
        <Card title="Tables" aside="What went wrong in each, or else its rows against its baseline">
          <ul class="hops">
            {shown.map((hop) => (
              <Table key={hop.urn} hop={hop} diagnosis={diagnosis} />
            ))}
          </ul>
          {shown.length < tables.length && (
            <button type="button" onClick={() => setAll(true)}>
              Show all {numeral(tables.length)} tables
            </button>
          )}
        </Card>
      )}
      {passed.length > 0 && (
        <Card title="Passed through" aside="These hold no data of their own">
          <ul class="pass-through-hops">
            {passed.map((hop) => (
              <li key={hop.urn} {...target(hop)}>
                <Entity urn={hop.urn} /> <span class="quiet">{kindOf(hop)}</span>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </>
  );
}
