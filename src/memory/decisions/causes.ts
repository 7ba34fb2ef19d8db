import { orderBy, sumBy, uniq, uniqBy } from "es-toolkit";
import { digest } from "../../base/digest.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { Services } from "../../services.ts";
import type { Input, Output } from "../api.ts";
import { type Memory, memoryStatus } from "../model.ts";
import type { Finding, Status } from "../rules/finding.ts";
import { describe } from "../rules/reasons.ts";
import { selectExactly } from "../selection.ts";
import { type Selection, selected } from "../store/filters.ts";
import { expiresOnlyFor, returnedAmong } from "./returned.ts";
import { changeOf, revisionOf } from "./review.ts";

const EXAMPLES = 5;

/**
 * Memories that the same changes, and no others, stand against. A new baseline accepts every change at once, so a
 * memory with a further change belongs to a cause of its own, which shows that one too.
 */
export interface Cause {
  id: string;
  status: Status;
  findings: Finding[];
  /** The revision of each memory, in the order of their URNs. */
  members: Map<string, string>;
}

/** Moves when a memory joins or leaves the cause, or when one's own revision moves. */
export function revisionOfCause({ members }: Cause): string {
  return digest([...members]).slice(0, 12);
}

/** A report that was withdrawn describes the past, and a deleted document would not come back. */
function awaitsDecision({ origin, document, findings }: Memory): boolean {
  return document !== "deleted" && !(origin === "report" && findings.some(({ kind }) => kind === "withdrawn"));
}

export async function causesAmong(sql: Sql, selection: Selection): Promise<Map<string, Cause>> {
  const causes = new Map<string, Cause>();
  for await (const page of selected(sql, { ...selection, undecided: true })) {
    for (const memory of page.map((stored) => stored.memory).filter(awaitsDecision)) {
      const status = memoryStatus(memory);
      const id = digest([status, uniq(memory.findings.map(changeOf)).sort()]).slice(0, 12);
      const cause = causes.get(id) ?? { id, status, findings: uniqBy(memory.findings, changeOf), members: new Map() };
      cause.members.set(memory.urn, revisionOf(memory));
      causes.set(id, cause);
    }
  }
  return causes;
}

export async function listCauses(
  services: Services,
  { status, limit, offset, ...filters }: Input<"causes">,
): Promise<Output<"causes">> {
  const all = await causesAmong(services.ledger, await selectExactly(services, filters, { undecided: true }));
  const causes = [...all.values()].filter((cause) => !status || cause.status === status);
  const page = orderBy(causes, [({ members }) => members.size, "id"], ["desc", "asc"]).slice(offset, offset + limit);
  const back = await returnedAmong(
    services,
    causes.flatMap(({ findings }) => findings),
  );
  const hasReturned = ({ findings }: Cause): boolean => expiresOnlyFor(findings, back);
  return {
    total: causes.length,
    returned: sumBy(causes.filter(hasReturned), ({ members }) => members.size),
    causes: page.map((cause) => ({
      id: cause.id,
      revision: revisionOfCause(cause),
      status: cause.status,
      // The memories stand in different relations to what changed, so none is named.
      changes: cause.findings.map((finding) => describe({ ...finding, relation: "self" })),
      returned: hasReturned(cause),
      memories: cause.members.size,
      examples: [...cause.members.keys()].slice(0, EXAMPLES),
    })),
  };
}
