import type { Check } from "./check.ts";
import type { Finding } from "./diagnosis.ts";
import type { Table } from "./lineage/tables.ts";

/** Whether a finding is of days on which none of the table's inputs had rows to give it. */
function isStarved({ failureClass, since }: Finding, { periods }: Check, inputs: (Check | undefined)[]): boolean {
  if (!["stale", "empty_load"].includes(failureClass)) return false;
  const silent = periods.filter(({ date, rows }) => rows === 0 && date >= (since ?? "")).map(({ date }) => date);
  const periodic = inputs.filter((input) => input?.cadence !== "static");
  const hadNone = (input: Check | undefined): boolean =>
    silent.every((day) => input?.periods.some(({ date, rows }) => date === day && rows === 0));
  return silent[0] === since && periodic.length > 0 && periodic.every(hadNone);
}

/** Clears tables whose only fault is to pass on a silence that was found innocent above them. */
export function withoutStarved(
  checks: Map<string, Check>,
  tables: Map<string, Table>,
  above: (urn: string) => Set<string>,
): Map<string, Check> {
  const ownFindings = new Map(
    [...checks].map(([urn, check]) => {
      const { inputs = [], outside = [] } = tables.get(urn) ?? {};
      const feeding = outside.length > 0 ? [] : inputs.map((input) => checks.get(input));
      return [urn, check.findings.filter((finding) => !isStarved(finding, check, feeding))];
    }),
  );
  const settle = (check: Check): Check => {
    const findings = ownFindings.get(check.urn) ?? [];
    if (check.status !== "fail" || findings.length === check.findings.length) return check;
    // Below a fault it is a symptom, and in a cycle each table would excuse the other.
    if ([...above(check.urn)].some((urn) => urn === check.urn || ownFindings.get(urn)?.length)) return check;
    const [finding] = findings;
    return finding ? { ...check, findings, finding } : { ...check, findings, status: "pass" };
  };
  return new Map([...checks].map(([urn, check]) => [urn, settle(check)]));
}
