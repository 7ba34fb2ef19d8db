import { nameOf } from "../datahub/urn.ts";
import { MAX_COLUMNS } from "../warehouse/probe.ts";
import type { Unprobed } from "../warehouse/warehouses.ts";
import type { Baseline } from "./baseline.ts";
import type { Scene } from "./scene.ts";

const CLOCK = "time_column, or cadence: static,";

/** Why a table in which no fault was found still cannot be called sound. */
export function doubtOf({ table, unseen, fedRegularly }: Scene, handed: Baseline | undefined): Unprobed | undefined {
  const { probe, settings, rhythm } = table;
  const lost = handed?.inputs.find((urn) => unseen.includes(urn));
  const timed = settings.cadence !== "static" && !probe.empty;
  const rewritten = probe.time?.role === "load" || probe.time?.role === "update";
  const doubts: [holds: unknown, why: string, setting?: string][] = [
    [lost, `its input ${nameOf(lost ?? "")} could not be probed`],
    [probe.unread > 0, `only ${MAX_COLUMNS} of its columns were probed`, "ignore_columns"],
    [timed && probe.unreadableTime, `${probe.unreadableTime} holds times in a form that Vigil cannot read`, CLOCK],
    [
      timed && !probe.time && (fedRegularly || settings.cadence || handed?.timeColumn),
      "it has no time column to show that it loads",
      CLOCK,
    ],
    [timed && table.days.length === 0 && !rewritten, "it has no rows as old as the time in question"],
    [timed && rhythm.cadence === "unknown", "its history is too short to show its cadence", "cadence"],
    [
      timed && table.isStatic && fedRegularly,
      "it shows no history of loads, although its inputs load regularly",
      "cadence",
    ],
  ];
  const [, why, setting] = doubts.find(([holds]) => holds) ?? [];
  if (why === undefined) return undefined;
  return { why, configure: setting ? `under diagnosis.tables, set ${setting} for ${nameOf(table.urn)}` : null };
}
