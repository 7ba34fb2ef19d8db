import pTimeout from "p-timeout";
import type { Entity } from "../../datahub/aspects.ts";
import { isLive } from "../../datahub/aspects.ts";
import type { Services } from "../../services.ts";
import { compareTypes } from "../rules/column-types.ts";
import { columnsOf } from "../rules/columns.ts";
import type { Finding } from "../rules/finding.ts";

// A dropped column's finding stands even after the column is back. Only the catalog can say that it is.

/** Someone is waiting, and the rest of their answer needs no GMS. */
const READ_TIMEOUT_MS = 3000;

const isLastingDrop = ({ kind, lasting }: Finding): boolean => lasting && kind === "column-dropped";

/** Those of some findings whose dropped column is back, with the type that it had. None, if GMS does not answer. */
export async function returnedAmong({ datahub, log }: Services, findings: Finding[]): Promise<Set<Finding>> {
  const drops = findings.filter(isLastingDrop);
  if (drops.length === 0) return new Set();
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  const tables = drops.map(({ urn }) => urn);
  const reading = datahub.read(tables, ["status", "schemaMetadata"], signal);
  const entities = await pTimeout(reading, { milliseconds: READ_TIMEOUT_MS }).catch((err: unknown) => {
    log.debug({ err }, "cannot tell whether dropped columns are back");
    return new Map<string, Entity>();
  });
  const columns = new Map([...entities.values()].filter(isLive).map(({ urn, aspects }) => [urn, columnsOf(aspects)]));
  const isBack = ({ urn, column, before }: Finding): boolean =>
    (columns.get(urn) ?? []).some(
      ({ name, type }) => name.toLowerCase() === column?.toLowerCase() && compareTypes(before ?? "", type) === "same",
    );
  return new Set(drops.filter(isBack));
}

/** Whether some findings expire a memory, and only because of columns that are back. */
export function expiresOnlyFor(findings: Finding[], returned: Set<Finding>): boolean {
  const expiring = findings.filter(({ status }) => status === "EXPIRED");
  return expiring.length > 0 && expiring.every((finding) => returned.has(finding));
}
