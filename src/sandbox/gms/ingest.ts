import { itemRefusal, Refusal } from "../model/refusal.ts";
import { type Aspect, isTimeseries, valuesAt } from "../model/registry.ts";
import { checkTargets } from "../model/relationships.ts";
import { checkShape } from "../model/shapes.ts";
import { checkUrn, defaultAspects, typeOf } from "../model/urn.ts";
import { applyPatch, type Patch, parsePatch } from "./patch.ts";
import { checkAssignments, checkRedefinition } from "./properties.ts";
import { type Change, type Row, type Stamp, type Store, SYSTEM_ACTOR, type SystemMetadata } from "./store.ts";

export interface Proposal {
  urn: string;
  aspectName: string;
  changeType: string;
  /** The aspect, or the patch. */
  value: unknown;
  headers?: Record<string, string>;
  systemMetadata?: SystemMetadata;
}

/** A proposal that has passed every check that needs no stored state. */
export type Item = Proposal & { patch?: Patch };

const NO_RUN = "no-run-id-provided";

export function prepare(store: Store, proposal: Proposal): Item {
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
    const patch = parsePatch(aspectName, value, store.mode);
    return patch.generic ? { urn, aspectName, changeType, value, patch } : { ...proposal, patch };
  }
  checkAspect(aspectName, value);
  return proposal;
}

function checkAspect(aspectName: string, value: unknown): void {
  checkShape(aspectName, value);
  checkTargets(aspectName, value);
}

/** Throws if a condition fails. False means that the item is to be dropped without a word. */
function meetsConditions(store: Store, item: Item & Row): boolean {
  const { urn, aspectName, changeType, headers = {} } = item;
  const stored = store.latest(urn, aspectName);
  const header = (name: string): string | undefined =>
    Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  if ((changeType === "CREATE" && stored) || (changeType === "CREATE_ENTITY" && store.history(urn))) {
    if (header("if-none-match") === "*") return false;
    throw itemRefusal("validation", item, `Cannot perform ${changeType}, since it already exists.`);
  }
  const fail = (why: string): never => {
    throw itemRefusal("precondition", item, why);
  };
  const expected = header("if-version-match");
  const actual = stored?.systemMetadata.version ?? "-1";
  if (expected !== undefined && expected !== actual) fail(`Expected version ${expected}, actual version ${actual}`);
  const modified = stored?.auditStamp.time ?? Number.NEGATIVE_INFINITY;
  if (modified <= Date.parse(header("if-modified-since") ?? "")) fail(`Item last modified ${modified}`);
  if (modified > Date.parse(header("if-unmodified-since") ?? "")) fail(`Item last modified ${modified}`);
  return true;
}

function resolve(store: Store, item: Item, current: Aspect | undefined): Aspect {
  const { aspectName, patch } = item;
  const value = patch ? applyPatch(patch, aspectName, current, store.mode) : (item.value as Aspect);
  if (patch) checkAspect(aspectName, value);
  if (aspectName === "propertyDefinition" && current) checkRedefinition(current, value);
  if (aspectName !== "structuredProperties") return value;
  return checkAssignments(store, value, patch ? valuesAt(current, "properties") : []);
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

/** Writes a batch as one transaction. Timeseries items go out first, and stay out if the rest is refused. */
export function commit(store: Store, items: Item[], actor: string, announce: (change: Change) => void): void {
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

  const pending = new Map<string, Map<string, { item: Item; value: Aspect }>>();
  for (const item of items) {
    const { urn, aspectName } = item;
    const versioned = !isTimeseries(aspectName);
    if (versioned && !meetsConditions(store, { ...item, ...rowOf(item, item.value as Aspect) })) continue;
    let writes = pending.get(urn);
    if (!writes) {
      const defaults = store.history(urn) ? {} : defaultAspects(urn, store.spec(typeOf(urn)));
      const template = { ...item, headers: undefined };
      writes = new Map(Object.entries(defaults).map(([name, value]) => [name, { item: template, value }]));
      pending.set(urn, writes);
    }
    if (!versioned) continue;
    const current = (writes.get(aspectName) ?? store.latest(urn, aspectName))?.value;
    writes.set(aspectName, { item, value: resolve(store, item, current) });
  }

  for (const [urn, writes] of pending) {
    for (const [aspectName, { item, value }] of writes) {
      const change = store.put(urn, aspectName, rowOf(item, value), item.headers);
      if (change) announce(change);
    }
  }
}
