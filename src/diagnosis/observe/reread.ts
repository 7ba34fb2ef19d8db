import type { Due } from "../due.ts";
import type { Table } from "../lineage/tables.ts";
import type { DataSources } from "../lineage/upstream.ts";
import { type Observations, observedIn } from "./observation.ts";
import { type ObserveOptions, observe } from "./observe.ts";

// Tables are read at about the same time, but not at one instant. If a load lands in between, a table that was read before
// it looks faulty beside an input that was read after it.

/** Reads a table again if its last read began before its inputs' reads had ended. Returns the updated observations. */
export async function readAfterInputs(
  table: Table,
  observations: Observations,
  due: Due,
  sources: DataSources,
  { learned }: Pick<ObserveOptions, "learned">,
): Promise<Observations> {
  const old = observedIn(observations, table.urn);
  const probedSince = Math.max(...table.inputs.map((urn) => observedIn(observations, urn)?.finishedAt ?? 0));
  if (!old || old.verifiedAt > probedSince) return observations;
  const again = await observe([{ ...table, sql: undefined }], due, sources, { learned, probedSince });
  const fresh = observedIn(again, table.urn);
  if (!fresh) return observations;
  const { recomputation, deploys, sql } = old;
  return new Map(observations).set(table.urn, { value: { ...fresh, recomputation, deploys, sql } });
}
