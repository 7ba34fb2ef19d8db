import type { Detector } from "./detector.ts";
import { emptyTables, missingHours, missingPeriods, staleTables } from "./freshness.ts";
import { shiftedHours } from "./hours.ts";
import { repeatedKeys } from "./keys.ts";
import { filledNulls, nullSpikes } from "./nulls.ts";
import { rewrittenHistory } from "./rewrites.ts";
import { rescaledColumns, temperatureScales } from "./scale.ts";
import { schemaChanges } from "./schema.ts";
import { lostSegments } from "./segments.ts";
import { driftsFromInputs } from "./tracking.ts";
import { frozenColumns, invalidValues, zeroSpikes } from "./values.ts";
import { volumeFaults } from "./volume.ts";

/**
 * What each detector's findings count for on a table that was compared with its SQL.
 * `always`: as much as on any other. `loads`: they fail its guard only if its inputs lack the same rows.
 * `statistic`: they are at most symptoms.
 */
export type Authority = "always" | "loads" | "statistic";

/** Of two findings of one class on one column, the earlier row's is reported. */
export const DETECTORS: [Detector, Authority][] = [
  [schemaChanges, "always"],
  [emptyTables, "loads"],
  [staleTables, "loads"],
  [missingPeriods, "loads"],
  [missingHours, "statistic"],
  [repeatedKeys, "statistic"],
  [invalidValues, "statistic"],
  [nullSpikes, "statistic"],
  [rescaledColumns, "statistic"],
  [temperatureScales, "statistic"],
  [lostSegments, "statistic"],
  [volumeFaults, "statistic"],
  [shiftedHours, "statistic"],
  [zeroSpikes, "statistic"],
  [frozenColumns, "statistic"],
  [filledNulls, "statistic"],
  [driftsFromInputs, "statistic"],
  [rewrittenHistory, "statistic"],
];
