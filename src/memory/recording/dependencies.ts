import { escapeRegExp } from "es-toolkit";
import { InputError } from "../../base/errors.ts";
import { missingColumn } from "../../datahub/name-errors.ts";
import { columnsNamed } from "../../datahub/names.ts";
import { GmsError } from "../../datahub/refusals.ts";
import { columnUrn, entityTypeOf } from "../../datahub/urn.ts";
import type { CatalogView } from "../rules/catalog-view.ts";
import { dependencyOf } from "../rules/reach.ts";
import type { CatalogReader } from "../validation/catalog-reader.ts";
import { requireHeapForBaseline } from "./baseline-size.ts";

/** Why a memory cannot rest on something, if it cannot. A column may have been recased since a memory that is not new. */
export function problemWith(urn: string, view: CatalogView, isNew = false): string | undefined {
  const { entity, column } = dependencyOf(urn);
  const snapshot = view.get(entity);
  if (snapshot?.state === "soft-deleted") return `${entity} is soft-deleted in DataHub`;
  if (snapshot?.state !== "live") return `DataHub has no entity ${entity} (URNs are case-sensitive)`;
  const names = snapshot.columns?.map(({ name }) => name) ?? [];
  return column === null || (isNew ? names.includes(column) : columnsNamed(column, names).length > 0)
    ? undefined
    : missingColumn(entity, column, names);
}

/** Reads dependencies and all around them, and refuses any that DataHub does not have. */
export async function requireDependencies(
  catalog: CatalogReader,
  urns: string[],
  { isNew = false, likely }: { isNew?: boolean; likely?: string[] } = {},
): Promise<void> {
  await catalog.explore(urns.map(dependencyOf), { likely }).catch((error: unknown) => {
    throw error instanceof GmsError && error.status === 400
      ? new InputError(`DataHub does not accept one of these URNs: ${error.message}`)
      : error;
  });
  const problems = urns.flatMap((urn) => problemWith(urn, catalog.view, isNew) ?? []);
  if (problems.length > 0) throw new InputError([...new Set(problems)].slice(0, 5).join("; "));
  requireHeapForBaseline(urns.map(dependencyOf), catalog.view);
}

/** What a document rests on: each of its assets that exists, narrowed to the columns that its text names, if any. */
export function dependenciesNamed(assets: string[], text: string, view: CatalogView): string[] {
  // DataHub's editor saves an underscore as "\_".
  const plain = text.replaceAll("\\_", "_").toLowerCase();
  const names = (column: string): boolean =>
    plain.includes(column.toLowerCase()) &&
    new RegExp(`(?<![\\p{L}\\p{N}_])${escapeRegExp(column.toLowerCase())}(?![\\p{L}\\p{N}_])`, "u").test(plain);
  const dependencies = assets.flatMap((asset) => {
    const snapshot = view.get(asset);
    if (snapshot?.state !== "live") return [];
    const named = entityTypeOf(asset) === "dataset" ? (snapshot.columns ?? []).filter(({ name }) => names(name)) : [];
    return named.length > 0 ? named.map(({ name }) => columnUrn(asset, name)) : [asset];
  });
  return [...new Set(dependencies)].sort();
}
