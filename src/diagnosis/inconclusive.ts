import { nameOf } from "../datahub/urn.ts";
import { MAX_COLUMNS } from "../warehouse/survey.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import { type CheckContext, type Detection, remedyBySetting } from "./detectors/detector.ts";
import { HISTORY } from "./thresholds.ts";

const TIME_SETTINGS = "time_column, or cadence: static,";

/** Explains why an uncertain detection leaves its table without a verdict. */
export function uncertaintyOf({ finding, uncertainty }: Detection): Unprobed {
  return { why: `it ${finding.description}, ${uncertainty?.why}`, configure: uncertainty?.configure ?? null };
}

/**
 * The reason why a table with no fault still cannot be called sound, if there is one. The first that holds is given.
 */
export function findUncertainty(
  { table, unprobedInputs, fedRegularly, baseline }: CheckContext,
  recomputed: boolean,
): Unprobed | undefined {
  const { survey, settings, schedule, urn } = table;
  const lost = baseline?.inputs.find((input) => unprobedInputs.includes(input));
  const timed = !recomputed && settings.cadence !== "static" && !survey.empty;
  const unreadable = (kind: string): string | false | undefined =>
    timed && !survey.time && survey.columns.find((one) => one.unreadableTime === kind)?.name;
  const rewritten = survey.time?.role === "load" || survey.time?.role === "update";
  const wait = `wait until it has more than ${HISTORY.minPeriods} periods, or ${remedyBySetting(urn, "cadence: static")}`;
  const uncertainties: [holds: unknown, why: string, configure: string | null][] = [
    [lost, `its input ${nameOf(lost ?? "")} could not be probed`, null],
    [survey.unread > 0, `only ${MAX_COLUMNS} of its columns were probed`, remedyBySetting(urn, "ignore_columns")],
    [
      unreadable("ambiguous"),
      `the dates in ${unreadable("ambiguous")} could be day-first or month-first`,
      remedyBySetting(urn, "date_order"),
    ],
    [
      unreadable("unknown_form"),
      `${unreadable("unknown_form")} holds times in a form that Vigil cannot read`,
      remedyBySetting(urn, TIME_SETTINGS),
    ],
    [
      timed && !survey.time && (fedRegularly || settings.cadence || baseline?.timeColumn),
      "it has no time column to show that it loads, and no SQL that could be run",
      remedyBySetting(urn, TIME_SETTINGS),
    ],
    [
      timed && survey.time && table.days.length === 0 && !rewritten,
      "it has no rows as old as the time in question",
      "choose a later as-of time",
    ],
    [timed && schedule.cadence === "unknown", "its history is too short to show what is normal", wait],
    [
      timed && table.step === 1 && !table.isStatic && table.days.length <= HISTORY.minPeriods,
      "its history is too short to show what is normal",
      wait,
    ],
    [
      timed && table.isStatic && fedRegularly,
      "it shows no history of loads, although its inputs load regularly",
      remedyBySetting(urn, "cadence"),
    ],
  ];
  const [, why, configure = null] = uncertainties.find(([holds]) => holds) ?? [];
  return why === undefined ? undefined : { why, configure };
}
