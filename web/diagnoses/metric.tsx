import type { VNode } from "preact";
import { breaches } from "../../src/metrics/limits.ts";
import { numeral } from "../format.ts";
import { Card } from "../parts/frame.tsx";
import { Chart, type Series, timeOf } from "./chart.tsx";
import type { Diagnosis } from "./layout.ts";

/** The metric that started a diagnosis, against the limits that it was held to then. */
export function Metric({ diagnosis: { trigger, points } }: { diagnosis: Diagnosis }): VNode | null {
  const { metric, limits } = trigger;
  if (metric === null || points.length === 0) return null;
  const values = points.map(({ value }) => value);
  const bounds = (["above", "below"] as const).flatMap((side) => {
    const limit = limits?.[side];
    return limit == null ? [] : { side, limit };
  });
  const series: Series[] = [{ label: "Value", look: "line", colour: "--accent", values }];
  for (const { side, limit } of bounds) {
    const label = bounds.length === 1 ? "Threshold" : `Threshold ${side}`;
    series.push({ label, look: "dashes", colour: "--quiet", values: values.map(() => limit) });
  }
  if (limits) {
    const beyond = values.map((value) => (breaches(limits, value) ? value : null));
    series.push({ label: "Beyond it", look: "dots", colour: "--bad", values: beyond });
  }
  const rule = bounds.map(({ side, limit }) => `${side} ${numeral(limit)}`).join(" or ");
  const aside = rule && `Regresses ${rule}, by ${limits?.source === "rule" ? "a rule" : "its own history"}`;
  return (
    <Card title={`Metric: ${metric}`} aside={aside}>
      <Chart
        label={`${metric} over time${rule && `, which regresses ${rule}`}`}
        times={points.map(({ timestamp }) => timeOf(timestamp))}
        series={series}
        height={190}
        mark={{ at: timeOf(trigger.at), label: "This diagnosis" }}
      />
    </Card>
  );
}
