import { sumBy } from "es-toolkit";
import { requireHeapFor } from "../../base/heap.ts";
import { plural } from "../../base/text.ts";
import type { CatalogView } from "../rules/catalog-view.ts";
import { type Dependency, surroundingsOf } from "../rules/reach.ts";

/** While a baseline is saved, a column is held as an aspect, as a snapshot, and as text for the ledger and for DataHub. */
const HEAP_PER_COLUMN = 2500;

/** Throws if the heap could not hold the baseline of a memory on some dependencies. */
export function requireHeapForBaseline(dependencies: Dependency[], view: CatalogView): void {
  const { entities } = surroundingsOf(dependencies, view);
  const columns = sumBy([...entities], (urn) => view.get(urn)?.columns?.length ?? 0);
  requireHeapFor(
    HEAP_PER_COLUMN * columns,
    `to watch the ${plural(columns, "column")} of these tables and those upstream, the daemon`,
  );
}
