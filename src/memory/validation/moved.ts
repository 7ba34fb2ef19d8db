import { difference } from "es-toolkit";
import pMap from "p-map";
import { digest } from "../../base/digest.ts";
import { GmsError } from "../../datahub/refusals.ts";
import { stampOf } from "../../datahub/stamps.ts";
import { entityTypeOf } from "../../datahub/urn.ts";
import type { Sql } from "../../ledger/ledger.ts";
import type { Services } from "../../services.ts";
import { QUEUES } from "../model.ts";
import { meaningfulAspectsOf } from "../rules/snapshot.ts";
import { readShown, shownStampOf } from "../shown.ts";
import { allMemoryUrns } from "../store/memories.ts";
import { watchersBehind } from "../store/stamps.ts";
import { loadSwept, saveSwept } from "../store/sweeps.ts";
import { allWatched, dependenciesOf, watchersOf } from "../store/watches.ts";

// Finds the memories that a sweep needs to check, by reading each entity once and comparing only its stamps.

/** Each page is one read of GMS. */
const ENTITIES_PER_PAGE = 500;
const MEMORIES_PER_PAGE = 250;
/** One page is compared while GMS reads the next. */
const PAGES_AT_ONCE = 2;

async function markForSweep({ work }: Services, sql: Sql, memories: Iterable<string>): Promise<void> {
  await work.mark(sql, QUEUES.sweep, await dependenciesOf(sql, [...memories]));
}

/** If GMS refuses a page, all of it counts as moved. The jobs then find the one entity that it cannot serve. */
function unlessRefused<Answer>(read: Promise<Answer>): Promise<Answer | undefined> {
  return read.catch((error: unknown) => (error instanceof GmsError ? undefined : Promise.reject(error)));
}

/** A new job changes none of its table's aspects, so the graph index is asked. A table with no jobs has no stamp. */
async function compareJobs(services: Services, tables: string[]): Promise<void> {
  const { datahub, ledger } = services;
  const [upstreams, swept] = await Promise.all([
    datahub.graph.neighbours(tables, "UPSTREAM"),
    loadSwept(ledger, tables),
  ]);
  const stamps = [...upstreams].map(([table, neighbours]): [string, string] => {
    const jobs = neighbours.filter((urn) => entityTypeOf(urn) === "dataJob");
    return [table, jobs.length > 0 ? digest(jobs) : ""];
  });
  const moved = new Map(stamps.filter(([table, stamp]) => stamp !== (swept.get(table) ?? "")));
  if (moved.size === 0) return;
  await ledger.transaction(async (sql) => {
    await markForSweep(services, sql, (await watchersOf(sql, [...moved.keys()])).keys());
    await saveSwept(sql, moved);
  });
}

async function compareEntities(services: Services, urns: string[]): Promise<void> {
  const { datahub, ledger } = services;
  const tables = urns.filter((urn) => entityTypeOf(urn) === "dataset");
  const [entities] =
    (await unlessRefused(Promise.all([datahub.read(urns, meaningfulAspectsOf), compareJobs(services, tables)]))) ?? [];
  const stamps = new Map(urns.map((urn) => [urn, entities ? stampOf(entities.get(urn)?.stamps) : "unread"]));
  await markForSweep(services, ledger, await watchersBehind(ledger, stamps));
}

async function compareDocuments(services: Services, urns: string[]): Promise<void> {
  const { datahub, ledger, outbox } = services;
  const [versions, swept, lost] = await Promise.all([
    outbox.versions(urns),
    loadSwept(ledger, urns),
    outbox.records.lostSince(urns),
  ]);
  const shown = await unlessRefused(readShown(datahub, urns, []));
  const intact = versions.filter(
    (entry) => shown && !lost.has(entry.key) && shownStampOf(entry, shown) === swept.get(entry.key),
  );
  await markForSweep(
    services,
    ledger,
    difference(
      urns,
      intact.map(({ key }) => key),
    ),
  );
}

/** Makes due the memories for which anything has been written, in the catalog or on their documents, since their last check. */
export async function markMoved(services: Services, signal: AbortSignal): Promise<void> {
  const { ledger } = services;
  const options = { concurrency: PAGES_AT_ONCE, signal };
  await pMap(allWatched(ledger, ENTITIES_PER_PAGE), (page) => compareEntities(services, page), options);
  await pMap(allMemoryUrns(ledger, MEMORIES_PER_PAGE), (page) => compareDocuments(services, page), options);
}
