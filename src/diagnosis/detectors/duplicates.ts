import { figure, percent } from "../../base/text.ts";
import type { DayProfile } from "../../warehouse/profile.ts";
import type { Key } from "../../warehouse/survey.ts";
import { repeatShareOf } from "../measures.ts";
import { findEpisode } from "../stats/episodes.ts";
import { binomialZ, robustStats, zScore } from "../stats/robust.ts";
import { KEYS, SIGNIFICANCE, STRENGTH } from "../thresholds.ts";
import { type CheckContext, type Detection, detection, type FindingDraft, fromEpisode } from "./detector.ts";

const shareOf = (profile: DayProfile | null | undefined, kind: "repeats" | "copies"): number =>
  (profile?.[kind] ?? 0) / (profile?.rows ?? Number.NaN);

function draftOf({ table }: CheckContext, key: Key, share: number, usual: number): FindingDraft {
  const { from, columns } = table.probe.sql;
  const [name, quoted] = [key.columns.join(", "), key.columns.map((column) => columns[column] ?? column).join(", ")];
  return {
    failureClass: "duplication",
    description: `repeats its key (${name}) in ${percent(share)} of its rows`,
    evidence: { key: name, repeated_share: figure(share), usual_repeated_share: figure(usual) },
    query: `SELECT COUNT(*) AS repeated_keys\nFROM (SELECT 1 AS one FROM ${from} GROUP BY ${quoted} HAVING COUNT(*) > 1) k`,
  };
}

function repeatsByDay(context: CheckContext, key: Key, kind: "repeats" | "copies"): Detection[] {
  const { table, timeline } = context;
  const share = (day: number): number => shareOf(table.on(day), kind);
  const episode = findEpisode(timeline, {
    series: share,
    isSuspect: (day) => share(day) >= KEYS.repeated[key.origin],
    learn(reference) {
      const [usual, usualRows] = [robustStats(share, reference), robustStats((day) => table.rows(day), reference)];
      const never = reference.every((day) => share(day) === 0);
      return (day) => {
        const [observed, expected, rows] = [share(day), usual.center(day), table.rows(day)];
        const size = observed - expected;
        const crowding = Math.max(1, rows / usualRows.center(day));
        // If the key often repeats anyway, only a load that doubles nearly every row can be detected.
        const matters =
          expected > KEYS.nearlyUnique
            ? kind === "copies" && size >= KEYS.copies * (1 - expected)
            : size >= KEYS.repeated[key.origin] && observed >= KEYS.aboveUsual * expected * crowding;
        if (!matters) return undefined;
        const byChance = binomialZ(observed, expected, rows, reference.length);
        // The binomial test has no power at a few rows a day. They count if the key is declared, or the whole period is doubled.
        const isSure =
          never && (key.origin === "declared" || (table.schedule.steady && observed >= KEYS.doubledPeriod));
        return {
          z: isSure ? Math.max(byChance, SIGNIFICANCE.z) : Math.min(byChance, zScore(size, usual)),
          size,
          observed,
          expected,
        };
      };
    },
  });
  return fromEpisode(context, episode, ({ latest }) => ({
    ...draftOf(context, key, latest.observed, latest.expected),
    measure: repeatShareOf(kind),
  }));
}

/** A table with no periods has no history to show that its key was unique, so only its current rows are evidence. */
function repeatsInWhole(context: CheckContext, key: Key): Detection[] {
  const { table, lookups, baseline } = context;
  const { total, survey } = table.probe;
  const share = shareOf(total, key.origin === "declared" ? "repeats" : "copies");
  const namesEntities = survey.columns.some(
    ({ name, distinct }) =>
      key.columns.includes(name) &&
      distinct &&
      distinct.share >= KEYS.entities.share &&
      distinct.count >= KEYS.entities.count,
  );
  // A table that leaves out some of its input's columns has copies too, but no more rows than that input.
  const outgrowsInputs = lookups.every(
    ({ probe }) => (total?.rows ?? 0) > (probe.total?.rows ?? 0) || shareOf(probe.total, "copies") >= KEYS.copies,
  );
  const isRepeated =
    key.origin === "declared"
      ? share >= KEYS.repeated.declared
      : share >= KEYS.copies && namesEntities && outgrowsInputs && !context.fedRegularly;
  const usual = baseline?.accepted?.repeats ?? (baseline?.accepted && baseline.version === 1 ? 1 : 0);
  return isRepeated && share > KEYS.pastAccepted * usual
    ? [detection(draftOf(context, key, share, usual), STRENGTH.inferred)]
    : [];
}

/** Finds duplicate rows: a key that used to be unique and now repeats. */
export function repeatedKeys(context: CheckContext): Detection[] {
  const { survey, isStatic } = context.table;
  if (!survey.key) return [];
  if (isStatic) return repeatsInWhole(context, survey.key);
  const repeats = repeatsByDay(context, survey.key, "repeats");
  return repeats.length > 0 ? repeats : repeatsByDay(context, survey.key, "copies");
}
