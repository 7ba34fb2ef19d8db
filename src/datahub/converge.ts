import type { Entity } from "./aspects.ts";
import { ConflictError, type DataHub } from "./client.ts";
import { applies, aspectsRead, fenceFor, type Intent, proposalsFor } from "./intent.ts";
import type { Proposal } from "./proposals.ts";

/** Intents that are written in one transaction. */
export interface Goal {
  intents: Intent[];
  /** Whether its entities were ever created. */
  published: boolean;
}

/** What a goal still needs: writes in one transaction, then hard deletes. */
export interface Shortfall {
  proposals: Proposal[];
  deletions: string[];
  /** Everything that was read, for all the goals together. */
  entities: ReadonlyMap<string, Entity>;
}

export interface Hooks<Each extends Goal> {
  /** Called between the read and the write. Goals that it leaves out have been superseded and are not written. */
  stillWanted?(goals: Each[], entities: ReadonlyMap<string, Entity>): Promise<Each[]>;
  onWrite?(goal: Each, shortfall: Shortfall): void;
}

const MAX_ROUNDS = 6;
const BYTES_PER_BATCH = 4_000_000;

function shortfallOf(goal: Goal, entities: Shortfall["entities"], withTimeseries: boolean): Shortfall {
  const shortfall: Shortfall = { proposals: [], deletions: [], entities };
  const { proposals, deletions } = shortfall;
  const written: Intent[] = [];
  for (const intent of goal.intents) {
    const { urn, table, resolution, remove, eraseHistory } = intent;
    const entity = entities.get(urn);
    if (!applies(intent, entity, goal.published)) continue;
    if (table && !entities.has(table)) {
      // Deleting an incident starts no hook, so it is the only way to end one whose table is gone.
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
  // A patch cannot be conditional itself, so it never goes without a write that is.
  if (proposals.length > 0 && !proposals.some((proposal) => "value" in proposal))
    proposals.push(...written.flatMap((intent) => fenceFor(intent, entities.get(intent.urn))));
  if (withTimeseries)
    proposals.push(...written.flatMap(({ urn, timeseries = [] }) => timeseries.map((point) => ({ urn, ...point }))));
  return shortfall;
}

/** What each goal still needs, from one read. Those that need nothing are left out. */
export async function shortfalls<Each extends Goal>(
  datahub: DataHub,
  goals: Each[],
  withTimeseries: (goal: Each) => boolean = () => true,
): Promise<Map<Each, Shortfall>> {
  const aspects = new Map<string, string[]>();
  for (const intent of goals.flatMap((goal) => goal.intents)) {
    aspects.set(intent.urn, [...(aspects.get(intent.urn) ?? []), ...aspectsRead(intent)]);
    if (intent.table && !aspects.has(intent.table)) aspects.set(intent.table, []);
  }
  const entities = await datahub.read(aspects.keys(), (urn) => aspects.get(urn) ?? []);
  const needs = goals.map((goal): [Each, Shortfall] => [goal, shortfallOf(goal, entities, withTimeseries(goal))]);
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

/** Reads, writes what differs, and reads again, until DataHub shows every goal. A write counts only once it is read back. */
export async function converge<Each extends Goal>(
  datahub: DataHub,
  goals: Each[],
  hooks: Hooks<Each> = {},
): Promise<void> {
  const written = new Set<Each>();
  let open = goals;
  for (let round = 1; open.length > 0; round++) {
    const needs = await shortfalls(datahub, open, (goal) => !written.has(goal));
    const [first] = needs.values();
    if (!first) return;
    const shortfallFor = (goal: Each): Shortfall => needs.get(goal) as Shortfall;
    if (round > MAX_ROUNDS) {
      const [proposal] = first.proposals;
      if (!proposal) throw new Error(`GMS does not delete ${first.deletions[0]}`);
      throw new Error(`GMS does not keep what Vigil writes to ${proposal.aspect} of ${proposal.urn}`);
    }
    open = (await hooks.stillWanted?.([...needs.keys()], first.entities)) ?? [...needs.keys()];
    for (const batch of inBatches(open, (goal) => shortfallFor(goal).proposals, datahub.writeSize.current)) {
      const proposals = batch.flatMap((goal) => shortfallFor(goal).proposals);
      try {
        if (proposals.length > 0) await datahub.propose(proposals, batch.length > 1);
      } catch (error) {
        if (error instanceof ConflictError) continue;
        throw error;
      }
      for (const goal of batch) {
        for (const urn of shortfallFor(goal).deletions) await datahub.hardDelete(urn);
        written.add(goal);
        hooks.onWrite?.(goal, shortfallFor(goal));
      }
    }
  }
}
