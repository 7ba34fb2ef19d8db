import { dateOf } from "../../base/dates.ts";
import type { Finding } from "../diagnosis.ts";
import type { Run } from "../norm.ts";

/** A finding with the periods that it covers, which may be long past. */
export interface Spell {
  finding: Finding;
  days: number[];
}

export function spellOf(
  run: Run,
  finding: Pick<Finding, "failureClass" | "column" | "description" | "evidence">,
): Spell {
  const since = dateOf(run.since);
  const days = run.deviations.map(({ day }) => day);
  const when = days.length > 1 ? `from ${since} to ${dateOf(run.latest.day)}` : `on ${since}`;
  return {
    days,
    finding: {
      ...finding,
      since,
      lagDays: null,
      description: `${finding.description}, ${when}`,
      strength: run.strength,
      evidence: { ...finding.evidence, bad_periods: days.length },
    },
  };
}
