import type { Entity } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import { applies, aspectsRead, fenceFor, type Intent, proposalsFor } from "./intent.ts";
import type { Proposal } from "./proposals.ts";
import { ConflictError } from "./refusals.ts";

/** What has been read of some entities. Those that do not exist are left out. */
export type Entities = ReadonlyMap<string, Entity>;

/** Intents that are written in one transaction. */
export interface Goal {
  intents: Intent[];
  /** Whether its entities were ever created. */
  published: boolean;
}

/** What a goal still needs: writes in one transaction, then hard deletes. */
export interface PendingWrites {
  proposals: Proposal[];
  deletions: string[];
}

export interface ConvergeOptions<Each extends Goal> {
  /** Saves the first read. If it is out of date, the writes' conditions fail and the entities are read again. */
  known?: Entities;
  /** Called between the read and the write. Goals that it leaves out have been superseded and are not written. */
  stillWanted?(goals: Each[], entities: Entities): Promise<Each[]>;
  onWrite?(goal: Each, pending: PendingWrites): void;
}

const MAX_ROUNDS = 6;
const BYTES_PER_BATCH = 4_000_000;

function pendingWritesOf(goal: Goal, entities: Entities, withTimeseries: boolean): PendingWrites {
  const pending: PendingWrites = { proposals: [], deletions: [] };
  const { proposals, deletions } = pending;
  const written: Intent[] = [];
  for (const intent of goal.intents) {
    const { urn, table, resolution, remove, eraseHistory } = intent;
    const entity = entities.get(urn);
    if (!applies(intent, entity, goal.published)) continue;
    if (table && !entities.has(table)) {
      // Writing to the incident would make GMS create its deleted table again. Deleting the incident does not.
      if (entity && resolution) deletions.push(urn);
      continue;
    }
    const needed = proposalsFor(intent, entity);
    const erases = eraseHistory && needed.length > 0;
    if (entity && (remove || erases)) deletions.push(urn);
    if (entity && erases) continue;
    proposals.push(...needed);
    written.push(intent);
  }
  // GMS ignores a patch's version condition, so a patch is always sent together with a conditional write.
  if (proposals.length > 0 && !proposals.some((proposal) => "value" in proposal))
    proposals.push(...written.flatMap((intent) => fenceFor(intent, entities.get(intent.urn))));
  if (withTimeseries)
    proposals.push(...written.flatMap(({ urn, timeseries = [] }) => timeseries.map((point) => ({ urn, ...point }))));
  return pending;
}

/** Reads all that is needed to compare some goals with DataHub. */
export function readGoals(datahub: DataHub, goals: Goal[]): Promise<Entities> {
  const aspects = new Map<string, string[]>();
  for (const intent of goals.flatMap((goal) => goal.intents)) {
    aspects.set(intent.urn, [...(aspects.get(intent.urn) ?? []), ...aspectsRead(intent)]);
    if (intent.table && !aspects.has(intent.table)) aspects.set(intent.table, []);
  }
  return datahub.read(aspects.keys(), (urn) => aspects.get(urn) ?? []);
}

/** The writes that each goal still needs, given what `readGoals` has read. Goals that need none are left out. */
export function pendingWrites<Each extends Goal>(
  goals: Each[],
  entities: Entities,
  withTimeseries: (goal: Each) => boolean = () => true,
): Map<Each, PendingWrites> {
  const needs = goals.map((goal): [Each, PendingWrites] => [
    goal,
    pendingWritesOf(goal, entities, withTimeseries(goal)),
  ]);
  return new Map(needs.filter(([, { proposals, deletions }]) => proposals.length + deletions.length > 0));
}

function inBatches<Each>(goals: Each[], proposalsOf: (goal: Each) => Proposal[], size: number): Each[][] {
  const batches: Each[][] = [];
  let [count, bytes] = [Number.POSITIVE_INFINITY, 0];
  for (const goal of goals) {
    if (count >= size || bytes >= BYTES_PER_BATCH) {
      batches.push([]);
      [count, bytes] = [0, 0];
    }
    batches.at(-1)?.push(goal);
    count += proposalsOf(goal).length;
    bytes += JSON.stringify(proposalsOf(goal)).length;
  }
  return batches;
}

/**
 * Reads, writes what differs, and reads again, until DataHub shows every goal. A write counts only once it has been read
 * back. A batch that meets a conflict needs no retry of its own, because the next round finds it still unwritten.
 */
export async function converge<Each extends Goal>(
  datahub: DataHub,
  goals: Each[],
  { known, stillWanted, onWrite }: ConvergeOptions<Each> = {},
): Promise<void> {
  const written = new Set<Each>();
  let open = goals;
  for (let round = 1; open.length > 0; round++) {
    const entities = (round === 1 && known) || (await readGoals(datahub, open));
    const needs = pendingWrites(open, entities, (goal) => !written.has(goal));
    const [first] = needs.values();
    if (!first) return;
    const writesFor = (goal: Each): PendingWrites => needs.get(goal) as PendingWrites;
    if (round > MAX_ROUNDS) {
      const [proposal] = first.proposals;
      if (!proposal) throw new Error(`GMS does not delete ${first.deletions[0]}`);
      throw new Error(`GMS does not keep what Vigil writes to ${proposal.aspect} of ${proposal.urn}`);
    }
    open = (await stillWanted?.([...needs.keys()], entities)) ?? [...needs.keys()];
    for (const batch of inBatches(open, (goal) => writesFor(goal).proposals, datahub.writeSize.current)) {
      const proposals = batch.flatMap((goal) => writesFor(goal).proposals);
      try {
        if (proposals.length > 0) await datahub.propose(proposals, batch.length > 1);
      } catch (error) {
        if (error instanceof ConflictError) continue;
        throw error;
      }
      for (const goal of batch) {
        for (const urn of writesFor(goal).deletions) await datahub.hardDelete(urn);
        written.add(goal);
        onWrite?.(goal, writesFor(goal));
      }
    }
  }
}
