import { chunk, sortBy } from "es-toolkit";
import type { Sql } from "../ledger/ledger.ts";
import { isServable, type Memory, memoryStatus } from "../memory/memory.ts";
import { loadMemories, watchersOf } from "../memory/store.ts";
import type { Report } from "./api.ts";
import { addedFindings, type Comparison, causesOf, MEMORIES_PER_PAGE } from "./comparison.ts";

/** The memories that a change to some entities would expire or doubt, worst first. Expired ones are never among them. */
export async function affectedMemories(
  ledger: Sql,
  comparison: Comparison,
  changed: string[],
): Promise<Report["memories"]> {
  const affected: Report["memories"] = [];
  for (const urns of chunk([...(await watchersOf(ledger, changed)).keys()], MEMORIES_PER_PAGE)) {
    const stored = (await loadMemories(ledger, urns)).map(({ memory }) => memory).filter(isServable);
    const [now, then] = [await comparison.before.judge(stored), await comparison.after.judge(stored)];
    const worse = now
      .map((before, at) => ({ before, after: then[at] as Memory }))
      .filter(({ before, after }) => isServable(before) && addedFindings(before, after).length > 0);
    // An old doubt reads as a new one once the branch edits the same SQL anywhere, so judge from today's catalog too.
    const doubted = worse.filter(({ before }) => before.findings.length > 0);
    const own = await comparison.findingsOn(doubted.map(({ before }) => before.dependsOn));
    for (const pair of worse) {
      const { before, after } = pair;
      const to = memoryStatus(after) === "EXPIRED" ? "EXPIRED" : "SUSPECT";
      const findings = (to === "SUSPECT" && own[doubted.indexOf(pair)]) || addedFindings(before, after);
      if (findings.length === 0) continue;
      const from = memoryStatus(before) === "VALID" ? "VALID" : "SUSPECT";
      const { urn, title, escalateTo } = before;
      affected.push({ urn, title, from, to, causes: causesOf(findings), escalateTo });
    }
  }
  return sortBy(affected, ["to", "title", "urn"]);
}
