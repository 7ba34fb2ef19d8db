import pTimeout from "p-timeout";
import { InputError } from "../base/errors.ts";
import { isLive } from "../datahub/aspects.ts";
import { GmsError } from "../datahub/refusals.ts";
import type { Services } from "../services.ts";
import type { Input, Output } from "./api.ts";
import { readMemoryRecords, restoreMemories } from "./rebuild.ts";
import { deleteMemories } from "./recall/search-index.ts";
import { INLINE_PUBLISH_MS } from "./record.ts";
import { allForgotten, forgottenAmong, lockMemories, markForgotten } from "./store.ts";
import { requireMemory } from "./views.ts";
import { erasureEntry, forgettingEntry, isOwnDocument, tombstoneEntry } from "./write-back.ts";

const PAGE = 500;
const ERASURE_WAIT_MS = 5000;

export async function forget(services: Services, { urn }: Input<"forget">): Promise<Output<"forget">> {
  const { ledger, outbox, config, log } = services;
  await ledger.transaction(async (sql) => {
    await lockMemories(sql, [urn]);
    const { memory } = await requireMemory(sql, urn);
    await markForgotten(sql, [urn]);
    await outbox.stage(sql, [forgettingEntry(memory, config.datahub.actor, Date.now())], INLINE_PUBLISH_MS);
    await deleteMemories(sql, [urn]);
  });
  // An outage only delays the erasure. A missing privilege prevents it, and the caller must not think otherwise.
  await pTimeout(outbox.publish([urn]), { milliseconds: ERASURE_WAIT_MS, message: false }).catch((err: unknown) => {
    if (err instanceof GmsError && err.reason === "forbidden")
      throw new InputError(
        `Vigil has forgotten ${urn}, but DataHub still holds its text. ${err.message}. The next sweep then erases it`,
      );
    log.warn({ err, urn }, "not erased from DataHub yet; the outbox will do it");
  });
  return { urn };
}

/**
 * Erases again each forgotten memory that has no tombstone in DataHub, or one from version 0.1.0, which only
 * soft-deleted. A document that someone has brought back since that version forgot it is theirs, and stays.
 */
export async function repairTombstones(services: Services, signal: AbortSignal): Promise<void> {
  const { ledger, datahub, outbox, config } = services;
  for await (const page of allForgotten(ledger, PAGE)) {
    signal.throwIfAborted();
    const found = await readMemoryRecords(services, page);
    await restoreMemories(services, found);
    const records = new Map(found.map(({ body }) => [body.urn, body]));
    const unerased = page.filter((urn) => !("erased" in (records.get(urn) ?? {})));
    const documents = await datahub.read(unerased, ["status"]);
    const isRevived = (urn: string): boolean => "forgotten" in (records.get(urn) ?? {}) && isLive(documents.get(urn));
    await ledger.transaction(async (sql) => {
      const [forgotten, pending] = [await forgottenAmong(sql, unerased), await outbox.states(unerased, sql)];
      const entries = [...forgotten]
        .filter((urn) => !pending.has(urn))
        .map((urn) =>
          isOwnDocument(urn) && !isRevived(urn)
            ? erasureEntry(urn, config.datahub.actor, Date.now())
            : tombstoneEntry(urn),
        );
      await outbox.stage(sql, entries);
    });
    await outbox.repair(unerased);
  }
}
