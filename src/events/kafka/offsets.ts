import type { Admin } from "kafkajs";

/** The next offset to read, by partition. */
export type Offsets = Map<number, number>;

/** What Kafka answers for a partition that the group has never committed. */
const NEVER_COMMITTED = -1;

export interface GroupStart {
  /** Where to read each assigned partition from. */
  starts: Offsets;
  /** Offsets to commit before reading, because the group had none or had one that the log no longer holds. */
  moved: Offsets;
  /** Whether some records will never be read. */
  missed: boolean;
  ends: Offsets;
}

/** Each partition's oldest offset, and the offset that its next record will get. */
export async function fetchBounds(
  admin: Admin,
  topic: string,
): Promise<{ partition: number; oldest: number; end: number }[]> {
  const partitions = await admin.fetchTopicOffsets(topic);
  return partitions.map(({ partition, low, high }) => ({ partition, oldest: Number(low), end: Number(high) }));
}

/** Every partition without an offset is given one, other replicas' too, so that no later event can be skipped. */
export async function findStart(
  admin: Admin,
  { topic, groupId, startAt }: { topic: string; groupId: string; startAt: "start" | "end" },
  assigned: Offsets,
): Promise<GroupStart> {
  // The ends are read first, so that an end committed here is older than the moment when any other replica became ready.
  const bounds = await fetchBounds(admin, topic);
  const [group] = await admin.fetchOffsets({ groupId, topics: [topic] });
  const committed = new Map(group?.partitions.map(({ partition, offset }) => [partition, Number(offset)]));
  const skipsHistory = startAt === "end" && [...committed.values()].every((offset) => offset === NEVER_COMMITTED);
  const found: GroupStart = { starts: new Map(), moved: new Map(), missed: false, ends: new Map() };
  for (const { partition, oldest, end } of bounds) {
    const offset = committed.get(partition) ?? NEVER_COMMITTED;
    const isNew = offset === NEVER_COMMITTED;
    // When a fetch is out of range, at either end, kafkajs commits -2. That counts as expired too.
    const hasExpired = !isNew && offset < oldest && assigned.has(partition);
    found.ends.set(partition, end);
    if (isNew || hasExpired) found.moved.set(partition, skipsHistory ? end : oldest);
    if (hasExpired || (isNew && startAt === "end")) found.missed = true;
    if (assigned.has(partition)) found.starts.set(partition, found.moved.get(partition) ?? offset);
  }
  return found;
}
