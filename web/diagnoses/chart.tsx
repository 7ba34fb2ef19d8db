import { clamp } from "es-toolkit";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { numeral } from "../format.ts";
import { Scroller } from "../parts/frame.tsx";
import { colourOf, isDark } from "../theme.ts";
import { useWidth } from "./width.ts";

const DAY = 86_400;
const FONT = "11px system-ui, sans-serif";
const MARK_COLOUR = "--border-strong";
const FAULTY_COLOUR = "--bad-tint";
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });

export interface Series {
  label: string;
  look: "line" | "dashes" | "bars" | "dots";
  /** A variable of the stylesheet. */
  colour: string;
  values: (number | null)[];
}

interface ChartProps {
  /** What it shows, for those who cannot see it. */
  label: string;
  /** Seconds since 1970, in order. */
  times: number[];
  series: Series[];
  height: number;
  /** Its values are shares, and are shown as percentages. */
  isShare?: boolean;
  /** A time to draw a line at. */
  mark?: { at: number; label: string };
  /** The times to shade. */
  faulty?: number[];
}

/** A date or an ISO time, as a chart takes it. */
export const timeOf = (date: string): number => Date.parse(date) / 1000;

const written = (value: number, isShare = false): string => (isShare ? `${numeral(value * 100)}%` : numeral(value));

function stamp(time: number, daily: boolean): string {
  return new Date(time * 1000)
    .toISOString()
    .slice(0, daily ? 10 : 16)
    .replace("T", " ");
}

function styleOf({ look, colour: variable }: Series): uPlot.Series {
  const colour = colourOf(variable);
  const points = { show: false };
  if (look === "bars") return { fill: colour, width: 0, points, paths: uPlot.paths.bars?.({ size: [0.7, 28] }) };
  if (look === "dots") return { stroke: colour, paths: () => null, points: { show: true, size: 7, fill: colour } };
  if (look === "dashes")
    return { stroke: colour, width: 1.5, dash: [5 * devicePixelRatio, 4 * devicePixelRatio], points };
  return { stroke: colour, width: 2, points: { show: (plot) => plot.data[0].length < 3 } };
}

function optionsOf(
  { times, series, mark, isShare, faulty = [] }: ChartProps,
  point: (at: number | null) => void,
): Partial<uPlot.Options> & Pick<uPlot.Options, "series"> {
  const axis = { stroke: colourOf("--quiet"), font: FONT, ticks: { show: false } };
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  const margin = times.length > 1 ? (0.7 * (last - first)) / (times.length - 1) : DAY;
  const bars = series.some(({ look }) => look === "bars");
  const figures = series.flatMap(({ values }) => values.filter((value) => value !== null));
  const period = Math.min(...times.slice(1).map((time, at) => time - (times[at] ?? 0)), 2 * margin);
  const drawMarks = (plot: uPlot): void => {
    const { left, top, width, height } = plot.bbox;
    const at = (time: number): number => Math.round(clamp(plot.valToPos(time, "x", true), left, left + width));
    // uPlot skips setting a style that it believes is still set.
    plot.ctx.save();
    const fill = (colour: string, ...box: [number, number, number, number]): void => {
      plot.ctx.fillStyle = colourOf(colour);
      plot.ctx.fillRect(...box);
    };
    for (const time of faulty) {
      const [from, to] = [at(time - period / 2), at(time + period / 2)];
      fill(FAULTY_COLOUR, from, top, to - from, height);
      // A tall bar hides most of the shading, but not this cap.
      fill("--bad", from, top - 3 * devicePixelRatio, to - from, 3 * devicePixelRatio);
    }
    if (mark) fill(MARK_COLOUR, at(mark.at), top, devicePixelRatio, height);
    plot.ctx.restore();
  };
  const valueTick = (value: number): string => {
    if (isShare) return written(value, true);
    return figures.every(Number.isInteger) && bars && !Number.isInteger(value) ? "" : COMPACT.format(value);
  };
  const tick = (time: number, step: number): string =>
    new Date(time * 1000).toLocaleString("en", {
      timeZone: "UTC",
      ...(step < DAY && time % DAY !== 0
        ? { timeStyle: "short", hourCycle: "h23" }
        : { month: "short", day: "numeric" }),
    });
  return {
    padding: [8, 18, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), "Etc/UTC"),
    scales: {
      x: { range: () => [first - margin, last + margin] },
      y: bars ? { range: (_, least, most) => [Math.min(0, least * 1.08), most < 0 ? 0 : (most || 1) * 1.08] } : {},
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 64,
        grid: { show: false },
        values: (_, ticks, __, ___, step) => ticks.map((time) => tick(time, step)),
      },
      {
        ...axis,
        size: 50,
        space: 26,
        grid: { stroke: colourOf("--divider"), width: 1 },
        values: (_, ticks) => ticks.map(valueTick),
      },
    ],
    series: [{}, ...series.map(styleOf)],
    hooks: { drawClear: [drawMarks], setCursor: [({ cursor }) => point(cursor.idx ?? null)] },
  };
}

function Figures({ label, times, series, daily, isShare, faulty = [] }: ChartProps & { daily: boolean }): VNode {
  const rows = times.map((time, at) => (
    <tr key={time}>
      <th scope="row">{stamp(time, daily)}</th>
      {series.map(({ label: name, values }) => (
        <td key={name}>{values[at] == null ? "–" : written(values[at], isShare)}</td>
      ))}
      {faulty.length > 0 && <td>{faulty.includes(time) ? "Yes" : "No"}</td>}
    </tr>
  ));
  return (
    <Scroller label={`Figures: ${label}`}>
      <table>
        <thead>
          <tr>
            <th scope="col">{daily ? "Date" : "Time (UTC)"}</th>
            {series.map(({ label: name }) => (
              <th key={name} scope="col">
                {name}
              </th>
            ))}
            {faulty.length > 0 && <th scope="col">Faulty</th>}
          </tr>
        </thead>
        <tbody>{rows.reverse()}</tbody>
      </table>
    </Scroller>
  );
}

/** A chart over time, with the same figures as a table. It is drawn again only when they or the theme change. */
export function Chart(props: ChartProps): VNode {
  const { label, times, series, height, mark, isShare, faulty = [] } = props;
  const frame = useRef<HTMLDivElement>(null);
  const width = useWidth(frame);
  const [pointed, setPointed] = useState<number | null>(null);
  const [tabled, setTabled] = useState(false);
  const content = JSON.stringify([props, isDark.value]);
  useLayoutEffect(() => {
    if (width === 0) return;
    const data: uPlot.AlignedData = [times, ...series.map(({ values }) => values)];
    const plot = new uPlot({ ...optionsOf(props, setPointed), width, height }, data, frame.current as HTMLElement);
    return () => plot.destroy();
  }, [content, width]);
  const daily = times.every((time) => time % DAY === 0);
  const time = pointed === null ? undefined : times[pointed];
  const key = ({ label: name, look, colour, values }: Omit<Series, "look"> & { look: string }): VNode => {
    const value = pointed === null ? null : values[pointed];
    return (
      <span key={name}>
        <i class={`swatch-${look}`} style={{ color: `var(${colour})` }} />
        {name} {value != null && <b>{written(value, isShare)}</b>}
      </span>
    );
  };
  return (
    <div class="chart">
      <div class="legend">
        {series.map(key)}
        {time !== undefined && <b class="end">{stamp(time, daily)}</b>}
        {time === undefined && mark && key({ label: mark.label, look: "mark", colour: MARK_COLOUR, values: [] })}
        {time === undefined &&
          faulty.length > 0 &&
          key({ label: "Faulty", look: "bars", colour: FAULTY_COLOUR, values: [] })}
      </div>
      <div ref={frame} role="img" aria-label={label} style={{ height: `${height}px` }} />
      <details onToggle={({ currentTarget }) => setTabled(currentTarget.open)}>
        <summary>
          Figures<span class="visually-hidden">: {label}</span>
        </summary>
        {tabled && <Figures {...props} daily={daily} />}
      </details>
    </div>
  );
}
