import type { Config } from "../config/schema.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import type { LearnedByTable } from "./baseline.ts";
import type { CheckContext } from "./detectors/detector.ts";
import type { Due } from "./due.ts";
import { mayName, type Table } from "./lineage/tables.ts";
import type { Observation, Observations } from "./observe/observation.ts";
import { TableSeries } from "./series.ts";

/** Everything that judging a table needs. `observations` must hold the table and its inputs. */
export interface DiagnosisFacts {
  observations: Observations;
  due: Due;
  config: Pick<Config, "diagnosis">;
  learned?: LearnedByTable;
}

const HIDDEN_ROWS: Unprobed = {
  why: "row-level security may hide some of its rows from Vigil's user",
  configure: "give Vigil's user a policy that shows every row, or BYPASSRLS",
};

function observationOf(urn: string, { observations }: DiagnosisFacts): Observation | Unprobed {
  const result = observations.get(urn) ?? { unprobed: { why: "it was not probed", configure: null } };
  if ("unprobed" in result) return result.unprobed;
  return result.value.probe.survey.layout.restricted ? HIDDEN_ROWS : result.value;
}

/** Builds the input of a table's detectors, or says why the table cannot be judged. */
export function contextOf(catalog: Table, facts: DiagnosisFacts): CheckContext | Unprobed {
  const { due, config, learned } = facts;
  const baseline = learned?.get(catalog.urn)?.baseline;
  const seriesOf = (urn: string, { probe }: Observation): TableSeries =>
    new TableSeries(urn, probe, due, config.diagnosis, learned?.get(urn), baseline?.fault?.since);
  const observation = observationOf(catalog.urn, facts);
  if ("why" in observation) return observation;
  const table = seriesOf(catalog.urn, observation);
  const feeding = (catalog.outside.length > 0 ? [] : catalog.inputs).map((urn) => ({
    urn,
    seen: observationOf(urn, facts),
  }));
  const probed = feeding.flatMap(({ urn, seen }) => ("why" in seen ? [] : seriesOf(urn, seen)));
  const periodic = probed.filter((input) => !input.isStatic);
  const wasFaulty = (day: number): boolean =>
    baseline?.pastFaults?.some(({ since, through }) => day >= since && day <= through) ?? false;
  return {
    catalog,
    table,
    observation,
    inputs: table.isStatic ? [] : periodic,
    lookups: probed.filter((input) => input.isStatic),
    fedRegularly: periodic.length > 0,
    unprobedInputs: [...catalog.gaps, ...feeding.flatMap(({ urn, seen }) => ("why" in seen ? urn : []))],
    baseline,
    timeline: {
      periods: table.periods.filter((day) => table.isSettled(day) && (day >= table.recentFrom || !wasFaulty(day))),
      recentFrom: table.recentFrom,
      referenceLength: table.historyDays,
      faultSince: baseline?.fault?.since,
      acceptedThrough: baseline?.accepted?.through,
    },
    nameable: table.survey.segments.filter((column) => mayName(catalog, column, config.diagnosis)),
  };
}
