import { ConflictError, type DataHub } from "./client.ts";
import { applies, aspectsRead, fenceFor, type Intent, proposalsFor } from "./intent.ts";
import type { Proposal } from "./proposals.ts";

/** Intents that are written in one transaction. */
export interface Goal {
  intents: Intent[];
  /** Whether its entities were ever created. */
  published: boolean;
}

export interface Hooks<Each extends Goal> {
  /** Called between the read and the write. Goals that it leaves out have been superseded and are not written. */
  stillWanted?(goals: Each[]): Promise<Each[]>;
  onWrite?(goal: Each, proposals: Proposal[]): void;
}

const MAX_ROUNDS = 6;
const BYTES_PER_BATCH = 4_000_000;

/** What each goal still needs, from one read. */
export async function shortfalls<Each extends Goal>(
  datahub: DataHub,
  goals: Each[],
  withTimeseries: (goal: Each) => boolean = () => true,
): Promise<Map<Each, Proposal[]>> {
  const aspects = new Map<string, string[]>();
  for (const intent of goals.flatMap((goal) => goal.intents)) {
    aspects.set(intent.urn, [...(aspects.get(intent.urn) ?? []), ...aspectsRead(intent)]);
  }
  const entities = await datahub.read(aspects.keys(), (urn) => aspects.get(urn) ?? []);
  const needs = goals.map((goal): [Each, Proposal[]] => {
    const intents = goal.intents.filter((intent) => applies(intent, entities.get(intent.urn), goal.published));
    const proposals = intents.flatMap((intent) => proposalsFor(intent, entities.get(intent.urn)));
    // A patch cannot be conditional itself, so it never goes without a write that is.
    const bare = proposals.length > 0 && proposals.every((proposal) => "entries" in proposal);
    const fence = bare ? intents.flatMap((intent) => fenceFor(intent, entities.get(intent.urn))) : [];
    const points = withTimeseries(goal)
      ? intents.flatMap(({ urn, timeseries = [] }) => timeseries.map((point) => ({ urn, ...point })))
      : [];
    return [goal, [...proposals, ...fence, ...points]];
  });
  return new Map(needs.filter(([, proposals]) => proposals.length > 0));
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
    if (needs.size === 0) return;
    const proposalsOf = (goal: Each): Proposal[] => needs.get(goal) ?? [];
    if (round > MAX_ROUNDS) {
      const [first] = [...needs.values()].flat();
      throw new Error(`GMS does not keep what Vigil writes to ${first?.aspect} of ${first?.urn}`);
    }
    open = (await hooks.stillWanted?.([...needs.keys()])) ?? [...needs.keys()];
    for (const batch of inBatches(open, proposalsOf, datahub.writeSize.current)) {
      try {
        await datahub.propose(batch.flatMap(proposalsOf));
      } catch (error) {
        if (error instanceof ConflictError) continue;
        throw error;
      }
      for (const goal of batch) {
        written.add(goal);
        hooks.onWrite?.(goal, proposalsOf(goal));
      }
    }
  }
}
