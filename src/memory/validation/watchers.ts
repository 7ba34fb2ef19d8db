import { difference, groupBy } from "es-toolkit";
import { stampOf } from "../../datahub/stamps.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { Services } from "../../services.ts";
import { QUEUES } from "../model.ts";
import { loadDoubts } from "../store/doubts.ts";
import { advanceRevisions, toRevisions } from "../store/memories.ts";
import { type Watch, watchesOn } from "../store/stamps.ts";
import { CatalogReader } from "./catalog-reader.ts";
import { Validation } from "./validation.ts";

/** The tables that each job or test among some entities names. */
async function outputsOf({ datahub }: Services, entities: string[]): Promise<Map<string, string[]>> {
  const jobs = entities.filter((urn) => /^(?:dataJob|assertion)$/.test(entityTypeOf(urn)));
  const reader = new CatalogReader(datahub);
  await reader.read(jobs);
  return new Map(jobs.map((job) => [job, reader.view.get(job)?.outputs ?? []]));
}

/**
 * Judges the memories that watch any of some entities, except those whose last verdict saw the entities as they are now.
 * A job or a test concerns the tables that it names, too.
 */
export async function revalidateWatchers(services: Services, entities: string[]): Promise<void> {
  const { ledger, work } = services;
  const outputs = await outputsOf(services, entities);
  const watches = await watchesOn(ledger, [...entities, ...[...outputs.values()].flat()]);
  if (watches.length === 0) return;
  const validation = new Validation(services, "follow");
  const [doubts] = await Promise.all([loadDoubts(ledger, entities), validation.catalog.read(entities)]);
  const stamps = new Map(entities.map((urn) => [urn, stampOf(validation.catalog.states.get(urn)?.stamps)]));

  const watching = new Set(watches.map(({ entity, urn }) => `${entity} ${urn}`));
  const writers = groupBy(
    [...outputs].flatMap(([job, tables]) => tables.map((table) => ({ job, table }))),
    ({ table }) => table,
  );
  const isBehind = ({ entity, urn, stamp }: Watch): boolean =>
    doubts.has(entity) ||
    (stamps.has(entity) && stamps.get(entity) !== stamp) ||
    (writers[entity] ?? []).some(({ job }) => !watching.has(`${job} ${urn}`));
  const behind = toRevisions(watches.filter(isBehind));
  const current = toRevisions(watches.filter(({ urn }) => !behind.has(urn)));

  // A rollback brings a stamp back, so a slower validation may hold a state from in between. This stops it from saving.
  const advanced = await advanceRevisions(ledger, current);
  await work.mark(ledger, QUEUES.recheck, difference([...current.keys()], advanced));
  await validation.run(behind);
}
