import { isDeepStrictEqual } from "node:util";
import { SYSTEM_ACTOR } from "../../base/metadata/aspect.ts";
import { applyPatch, type Patch, parsePatch } from "../../base/metadata/patch.ts";
import type { Proposal as Sent } from "../../base/metadata/proposals.ts";
import { atLeast } from "../model/modes.ts";
import { itemRefusal, Refusal } from "../model/refusal.ts";
import { type Aspect, isTimeseries } from "../model/registry.ts";
import { checkTargets } from "../model/relationships.ts";
import { conform } from "../model/shapes.ts";
import { checkUrn, defaultAspects, typeOf } from "../model/urn.ts";
import { PLUGINS } from "./plugins.ts";
import type { ChangeLogRecord, Row, Stamp, Store, SystemMetadata } from "./store.ts";

export interface Proposal extends Sent {
  systemMetadata?: SystemMetadata;
}

/** A proposal that has passed every check that comes before the transaction. */
export type Item = Proposal & { patch?: Patch };

const NO_RUN = "no-run-id-provided";

/** Validates a proposal as GMS does before its transaction. With `partial`, the aspect may lack required fields. */
export function prepare(store: Store, proposal: Proposal, partial = false): Item {
  const { urn, aspectName, changeType, value } = proposal;
  const spec = store.spec(typeOf(urn));
  if (!store.history(urn)) checkUrn(urn, spec);
  if (!spec.aspects.has(aspectName)) {
    throw new Refusal("validation", `Unknown aspect ${aspectName} for entity ${spec.type}`);
  }
  const supported = isTimeseries(aspectName) ? ["UPSERT"] : ["UPSERT", "PATCH", "CREATE", "CREATE_ENTITY"];
  if (!supported.includes(changeType)) {
    throw new Refusal("internal", `ChangeType not supported: ${changeType} for aspect ${aspectName}`);
  }
  if (changeType === "PATCH") {
    const patch = parsePatch(aspectName, value, {
      keysBySource: store.mode === "1.5",
      keepsLeafArrays: store.mode === "1.5.0",
      fewerTemplates: !atLeast(store.mode, "1.6"),
    });
    return patch.generic ? { urn, aspectName, changeType, value, patch } : { ...proposal, patch };
  }
  // GMS does not check a timeseries value. One that is malformed fails later, in the indexer.
  if (isTimeseries(aspectName)) return proposal;
  PLUGINS[aspectName]?.proposed?.(value, store, urn);
  return { ...proposal, value: validated(aspectName, value, partial) };
}

function validated(aspectName: string, value: unknown, partial = false): Aspect {
  const aspect = conform(aspectName, value, partial);
  checkTargets(aspectName, aspect);
  return aspect;
}

/** Throws if a condition fails. False means that the item is dropped silently. */
function meetsConditions(store: Store, item: Item, rowOf: (value: Aspect) => Row): boolean {
  const { urn, aspectName, changeType, headers = {} } = item;
  const stored = store.latest(urn, aspectName);
  const header = (name: string): string | undefined =>
    Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  if ((changeType === "CREATE" && stored) || (changeType === "CREATE_ENTITY" && store.history(urn))) {
    if (header("if-none-match") === "*") return false;
    throw itemRefusal("validation", item, `Cannot perform ${changeType}, since it already exists.`);
  }
  const fail = (why: string): never => {
    throw itemRefusal("precondition", { ...item, ...rowOf(item.value as Aspect) }, why);
  };
  const expected = header("if-version-match");
  const actual = stored?.systemMetadata.version ?? "-1";
  if (expected !== undefined && expected !== actual) fail(`Expected version ${expected}, actual version ${actual}`);
  const modified = stored?.auditStamp.time ?? Number.NEGATIVE_INFINITY;
  if (modified <= Date.parse(header("if-modified-since") ?? "")) fail(`Item last modified ${modified}`);
  if (modified > Date.parse(header("if-unmodified-since") ?? "")) fail(`Item last modified ${modified}`);
  return true;
}

function resolve({ aspectName, patch, value }: Item, current: Aspect | undefined): Aspect {
  const aspect = patch ? validated(aspectName, applyPatch(patch, current)) : (value as Aspect);
  return PLUGINS[aspectName]?.written?.(aspect, current) ?? aspect;
}

/**
 * A real transaction takes longer than a millisecond, and Timeline cannot tell apart two versions within one.
 * The sandbox is quicker, so it pauses rather than invent that collision.
 */
function stampFor(store: Store, items: Item[], actor: string): Stamp {
  const now = Date.now();
  if (items.some((item) => store.latest(item.urn, item.aspectName)?.auditStamp.time === now)) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }
  return { time: Date.now(), actor };
}

/** The last value that a batch gives an aspect, and how many times the batch changed it. */
type Write = Item & { value: Aspect; edits: number };

/** What GMS adds to an entity that this item creates. The batch's own values take their place. */
function defaultsFor(store: Store, { urn, systemMetadata }: Item): Map<string, Write> {
  const defaults = store.history(urn) ? [] : Object.entries(defaultAspects(urn, store.spec(typeOf(urn))));
  const template = { urn, changeType: "UPSERT", systemMetadata, edits: 0 };
  return new Map(defaults.map(([aspectName, value]) => [aspectName, { ...template, aspectName, value }]));
}

/**
 * Writes a batch as one transaction. Timeseries items are written first, even if the rest is then refused. Returns the
 * versioned aspects that it wrote, those that GMS adds to a new entity included.
 */
export function commit(
  store: Store,
  items: Item[],
  actor: string,
  announce: (change: ChangeLogRecord) => void,
): Item[] {
  const auditStamp = stampFor(store, items, actor);
  const rowOf = (item: Item, value: Aspect): Row => {
    const { lastObserved = auditStamp.time, runId = NO_RUN, pipelineName, properties } = item.systemMetadata ?? {};
    // The system sets no stamp of its own, so after an asynchronous write this still names the caller.
    const aspectModified = actor === SYSTEM_ACTOR ? item.systemMetadata?.aspectModified : auditStamp;
    const systemMetadata = { lastObserved, runId, lastRunId: NO_RUN, pipelineName, properties, aspectModified };
    return { value, auditStamp, systemMetadata };
  };
  for (const item of items.filter(({ aspectName }) => isTimeseries(aspectName))) {
    const { urn, aspectName, headers, value } = item;
    announce({
      urn,
      aspectName,
      headers,
      changeType: "UPSERT",
      row: rowOf(item, value as Aspect),
      created: auditStamp,
    });
  }

  const pending = new Map<string, Map<string, Write>>();
  for (const item of items) {
    const { urn, aspectName } = item;
    const versioned = !isTimeseries(aspectName);
    if (versioned && !meetsConditions(store, item, (value) => rowOf(item, value))) continue;
    const writes = pending.get(urn) ?? defaultsFor(store, item);
    pending.set(urn, writes);
    if (!versioned) continue;
    const current = (writes.get(aspectName) ?? store.latest(urn, aspectName))?.value;
    const value = resolve(item, current);
    const edits = (writes.get(aspectName)?.edits ?? 0) + Number(!isDeepStrictEqual(current, value));
    writes.set(aspectName, { ...item, value, edits });
  }

  const written = [...pending.values()].flatMap((writes) => [...writes.values()]);
  for (const write of written) {
    const change = store.put(write.urn, write.aspectName, rowOf(write, write.value), write.edits, write.headers);
    if (change) announce(change);
  }
  return written;
}
