import { omit } from "es-toolkit";
import type { VNode } from "preact";
import { labelOf } from "../format.ts";
import { Entity } from "../parts/entity.tsx";
import { Facts, factsOf } from "../parts/frame.tsx";
import { Prose, Time } from "../parts/time.tsx";
import { Chart, type Series, timeOf } from "./chart.tsx";
import type { Hop } from "./layout.ts";

type Finding = Hop["findings"][number];

/** The figure that went wrong, against what the table's SQL gives or else against its usual level. */
function FindingChart({ chart, table }: { chart: NonNullable<Finding["chart"]>; table: string }): VNode {
  const { measure, isShare, dates, values, usual, faultyDates, recomputed } = chart;
  const reference = recomputed ?? { name: "Baseline", values: usual };
  const series: Series[] = [
    { label: measure, look: "bars", colour: "--bars", values },
    { label: reference.name, look: "dashes", colour: "--text", values: reference.values },
  ];
  return (
    <Chart
      label={`${measure}, for each period of ${table}`}
      times={dates.map(timeOf)}
      series={series}
      height={140}
      isShare={isShare}
      faulty={faultyDates.map(timeOf)}
    />
  );
}

/** A unified diff. Its signs stay, so that nothing is told by colour alone. */
function SqlDiff({ diff }: { diff: string }): VNode {
  const lines = diff.split("\n").map((line, at) => {
    const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
    return <Line key={at}>{`${line}\n`}</Line>;
  });
  return (
    <figure class="sql-diff">
      <figcaption class="quiet">The change to its SQL</figcaption>
      <pre class="sql">{lines}</pre>
    </figure>
  );
}

/** One thing that is wrong with a table, and what shows it. */
export function FindingEvidence({ finding, table }: { finding: Finding; table: string }): VNode {
  const { failureClass, column, description, evidence, recomputed, deploy, query, chart } = finding;
  const figures = omit(evidence, ["label", "deployed_at", "deployed_by"]);
  return (
    <div class="finding">
      <div class="stack tight">
        <p>
          <strong>{labelOf(failureClass)}.</strong> <Prose text={`It ${description}.`} />
        </p>
        <Facts
          inline
          of={{
            "Lost segment": evidence.label !== undefined && (
              <code>
                {column} = <bdi>{evidence.label}</bdi>
              </code>
            ),
            Recorded: deploy && <Time at={deploy.at} exact />,
            By: deploy?.actor && <Entity urn={deploy.actor} />,
            ...factsOf({ ...figures, ...recomputed }),
          }}
        />
        {deploy && <SqlDiff diff={deploy.diff} />}
        {query && (
          <details>
            <summary>A query that shows it</summary>
            <pre class="sql query">{query}</pre>
          </details>
        )}
      </div>
      {chart && <FindingChart chart={chart} table={table} />}
    </div>
  );
}
