import { resourceUrn } from "../../datahub/resources.ts";
import { upgradeOnce } from "../../ledger/upgrades.ts";
import type { Services } from "../../services.ts";
import { AUDIT_PREFIX, assetLinks } from "../audits.ts";
import { repairTombstones } from "../decisions/forget.ts";
import { followDocuments } from "../documents.ts";
import { QUEUES } from "../model.ts";
import { revisionsOf } from "../store/memories.ts";
import { allFingerprints } from "../store/snapshots.ts";
import { hasSweptFully, noteFullSweep } from "../store/sweeps.ts";
import { allDependencies, watchersOf } from "../store/watches.ts";
import { markMoved } from "./moved.ts";
import { Validation } from "./validation.ts";

const PAGE = 5000;
const SNAPSHOTS_PER_PAGE = 200;

/** Version 0.1.0 related its audits to assets. This moves each relation to a link in the audit's text. */
async function detachAudits({ datahub, outbox, ledger }: Services, signal: AbortSignal): Promise<void> {
  for await (const page of datahub.scroll("document", ["documentInfo"])) {
    signal.throwIfAborted();
    const entries = page.flatMap(({ urn, aspects: { documentInfo: info } }) => {
      if (!urn.startsWith(AUDIT_PREFIX) || !info?.relatedAssets?.length) return [];
      const text = `${info.contents.text}\n\n${assetLinks(info.relatedAssets.map(({ asset }) => asset))}`;
      const documentInfo = { ...info, contents: { ...info.contents, text }, relatedAssets: [] };
      return { key: urn, kept: false, intents: [{ urn, create: "never" as const, aspects: { documentInfo } }] };
    });
    await ledger.transaction((sql) => outbox.stage(sql, entries));
  }
}

async function markAll({ ledger, work }: Services): Promise<void> {
  for await (const page of allDependencies(ledger, PAGE)) await work.mark(ledger, QUEUES.sweep, page);
  await noteFullSweep(ledger);
}

/** A snapshot never changes, so only a full sweep compares those that are there. */
async function repairSnapshots(
  { ledger, datahub, outbox }: Services,
  isFull: boolean,
  signal: AbortSignal,
): Promise<void> {
  for await (const page of allFingerprints(ledger, SNAPSHOTS_PER_PAGE)) {
    signal.throwIfAborted();
    const urns = page.map((fingerprint) => resourceUrn("snapshot", fingerprint));
    const present = isFull ? undefined : await datahub.read(urns, []);
    await outbox.repair(urns.filter((urn) => !present?.has(urn)));
  }
}

/**
 * Makes memories due for a check, by dependency so that those on one table share its read. Once a day that is all of
 * them, because stamps do not show everything, such as a new rule of Vigil's own. Then it lists DataHub's documents for
 * any that the ledger does not know, which are to be adopted or, if the ledger was lost, rebuilt.
 */
export async function startSweep(services: Services, signal: AbortSignal): Promise<void> {
  const { ledger, work, datahub } = services;
  const isFull = !(await hasSweptFully(ledger));
  await (isFull ? markAll(services) : markMoved(services, signal));
  // This listing, unlike GraphQL's searches, includes unpublished documents.
  for await (const page of datahub.scroll("document", ["documentKey"])) {
    signal.throwIfAborted();
    const urns = page.map(({ urn }) => urn).filter((urn) => !urn.startsWith(AUDIT_PREFIX));
    const known = await revisionsOf(ledger, urns);
    await work.mark(
      ledger,
      QUEUES.documents,
      urns.filter((urn) => !known.has(urn)),
    );
  }
  await repairSnapshots(services, isFull, signal);
  await repairTombstones(services, signal);
  await upgradeOnce(ledger, "detach-audits", () => detachAudits(services, signal));
}

/** Checks the memories that depend on some entities, and their documents, relying on no event having come. */
export async function sweepDependents(services: Services, entities: string[]): Promise<void> {
  const dependents = await watchersOf(services.ledger, entities, true);
  await followDocuments(services, [...dependents.keys()]);
  await new Validation(services, "retrace").run(await revisionsOf(services.ledger, [...dependents.keys()]));
}
