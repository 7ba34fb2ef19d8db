import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { labelOf, numeral, sentence } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Entity, entities } from "../parts/entity.tsx";
import { Card, Facts, factsOf, Notice } from "../parts/frame.tsx";
import { Prose } from "../parts/time.tsx";
import { route } from "../route.ts";
import { Chart } from "./chart.tsx";
import { bySeverity, type Diagnosis, type Hop } from "./layout.ts";
import { kindOf } from "./lineage.tsx";

const FIRST_SHOWN = 24;
const HALF_A_DAY = 43_200;

export const anchorOf = (urn: string): string => `hop-${encodeURIComponent(urn)}`;

function Rows({ hop: { name, periods, findings, cadence } }: { hop: Hop }): VNode {
  const [since] = findings.flatMap((finding) => finding.since ?? []).sort();
  const period = cadence === "weekly" || cadence === "monthly" ? "period" : "day";
  return (
    <Chart
      label={`Rows per ${period} in ${name}, against its baseline`}
      times={periods.map(({ date }) => Date.parse(date) / 1000)}
      series={[
        { label: "Rows", look: "bars", colour: "--bars", values: periods.map(({ rows }) => rows) },
        { label: "Baseline", look: "dashes", colour: "--text", values: periods.map(({ expected }) => expected) },
      ]}
      height={130}
      mark={since ? { at: Date.parse(since) / 1000 - HALF_A_DAY, label: "Faulty", onwards: true } : undefined}
    />
  );
}

/** The attributes that let a hop's evidence be linked to and focused. */
function target({ urn }: Hop): { id: string; tabIndex: number; "aria-current": "true" | undefined } {
  return { id: anchorOf(urn), tabIndex: -1, "aria-current": route.value.params.hop === urn ? "true" : undefined };
}

function Table({ hop, diagnosis }: { hop: Hop; diagnosis: Diagnosis }): VNode {
  const { urn, state, why, findings, configure, periods } = hop;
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
      {periods.length > 0 && <Rows hop={hop} />}
      {!findings.some(({ description }) => description === why) && (
        <p>
          <Prose text={sentence(why)} />
        </p>
      )}
      {findings.map(({ failureClass, column, description, evidence, recomputed, deploy, query }) => (
        <div key={`${failureClass} ${column}`} class="stack tight">
          <p>
            <strong>{labelOf(failureClass)}.</strong> <Prose text={`It ${description}.`} />
          </p>
          <Facts inline of={factsOf({ ...evidence, ...recomputed })} />
          {deploy && <pre class="sql">{deploy.diff}</pre>}
          {query && (
            <details>
              <summary>A query that shows it</summary>
              <pre class="sql">{query}</pre>
            </details>
          )}
        </div>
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
export function Hops({ diagnosis }: { diagnosis: Diagnosis }): VNode {
  const [all, setAll] = useState(false);
  const hops = bySeverity(diagnosis);
  const tables = hops.filter(({ state }) => state !== "pass-through");
  const passed = hops.slice(tables.length);
  const shown = tables.filter(({ urn }, at) => all || at < FIRST_SHOWN || urn === route.value.params.hop);
  return (
    <>
      {tables.length > 0 && (
        <Card title="Tables" aside="Rows per day against each table's baseline">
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
