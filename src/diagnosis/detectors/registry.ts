import type { Detector } from "./detector.ts";
import { driftsFromInputs } from "./drift.ts";
import { repeatedKeys } from "./duplicates.ts";
import { emptyTables, missingHours, missingPeriods, staleTables } from "./freshness.ts";
import { filledNulls, nullSpikes } from "./nulls.ts";
import { rewrittenHistory } from "./rewrites.ts";
import { rescaledColumns, temperatureScales } from "./scale.ts";
import { schemaChanges } from "./schema.ts";
import { lostSegments } from "./segments.ts";
import { shiftedHours } from "./time-shift.ts";
import { frozenColumns, invalidValues, zeroSpikes } from "./values.ts";
import { volumeFaults } from "./volume.ts";

/**
 * Says how a detector's findings count on a table that was compared with its SQL. On any other table they all count.
 * `always` findings count in full. `loads` findings count only for gaps that the inputs have too, and for an hourly
 * table's short lag. `statistic` findings count only in columns that could not be compared, and are otherwise at most
 * symptoms.
 */
export type DetectorKind = "always" | "loads" | "statistic";

/** Every detector. If two find the same class in the same column, the one in the earlier row is reported. */
export const DETECTORS: [Detector, DetectorKind][] = [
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
