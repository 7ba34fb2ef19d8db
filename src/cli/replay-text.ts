import { figure, plural } from "../base/text.ts";
import { nameOf } from "../datahub/urn.ts";
import type { Output, ReplayDay } from "../incidents/api.ts";
import { table } from "./print.ts";

function guardOf({ guard, tableUrn, failureClass }: ReplayDay): string {
  if (guard === "fail") return `FAIL ${failureClass}: ${nameOf(tableUrn ?? "")}`;
  return guard === "error" && tableUrn ? `unknown: ${nameOf(tableUrn)}` : guard;
}

function leadOf({ tableUrn, guardOn, alarmOn, days }: Output<"replay">["leads"][number], measured: boolean): string {
  const failed = `The guard on ${nameOf(tableUrn)} failed on ${guardOn}`;
  if (days === null) return `${failed}${measured ? ", and the model's alarm did not sound" : ""}.`;
  return days === 0
    ? `${failed}, when the model's alarm was sounding too.`
    : `${failed}, ${plural(days, "day")} before the model's alarm on ${alarmOn}.`;
}

export function renderReplay({ metric, days, leads }: Output<"replay">): string {
  const rows = days.map((day) => [
    day.date,
    day.lagDays === null ? "-" : String(day.lagDays),
    guardOf(day),
    day.value === null ? "-" : String(figure(day.value)),
    day.alarm === null ? "-" : day.alarm ? "ALARM" : "quiet",
  ]);
  const measured = days.some(({ alarm }) => alarm !== null);
  return [
    table(["DATE", "LAG (DAYS)", "GUARD", metric?.toUpperCase() ?? "METRIC", "MODEL-ONLY ALARM"], rows),
    "",
    ...(leads.length > 0 ? leads.map((lead) => leadOf(lead, measured)) : ["No guard failed."]),
  ].join("\n");
}
