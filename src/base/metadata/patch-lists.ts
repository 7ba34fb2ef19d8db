import { isPlainObject, mapValues } from "es-toolkit";
import { InputError } from "../errors.ts";
import { type Aspect, valuesAt } from "./aspect.ts";

/** A patch that GMS would refuse. */
export class PatchError extends InputError {}

/** The ways in which an older release of DataHub applies patches differently from the latest. */
export interface Quirks {
  /** Tags, terms and properties are told apart by the source that attributed them. */
  keysBySource?: boolean;
  /** An array at a leaf stays one element, and the aspect then fails validation. */
  keepsLeafArrays?: boolean;
  /** It has no templates for `status` and `documentation`. */
  fewerTemplates?: boolean;
}

/** GMS turns a list into nested objects while it applies a patch, so that a path can name an element by its keys. */
export interface ListCodec {
  toTree(elements: unknown[]): Aspect;
  toList(tree: unknown): unknown[];
}

/** Codecs by the field that holds the list. */
export type Lists = Record<string, ListCodec>;

/** The object at a path. Missing steps are created. */
export function descend(root: Aspect, path: string[]): Aspect {
  let node = root;
  for (const key of path) {
    if (key === "__proto__") throw new PatchError("Invalid JSON Patch path");
    if (!Object.hasOwn(node, key)) node[key] = {};
    if (!isPlainObject(node[key])) throw new PatchError(`Cannot patch inside ${key}: it is not an object`);
    node = node[key] as Aspect;
  }
  return node;
}

export function toTrees(record: Aspect, lists: Lists): Aspect {
  return { ...record, ...mapValues(lists, (codec, field) => codec.toTree(valuesAt(record, field))) };
}

/** A list that the patch replaced whole is a list already. */
export function toLists(record: Aspect, lists: Lists): Aspect {
  const listOf = (codec: ListCodec, field: string): unknown =>
    Array.isArray(record[field]) ? record[field] : codec.toList(record[field]);
  return { ...record, ...mapValues(lists, listOf) };
}

function entriesOf(node: unknown): [string, unknown][] {
  return typeof node === "object" ? Object.entries(node ?? {}) : [];
}

/**
 * A list whose elements are found by these fields, or by their own text if there are none. Elements that share all their
 * keys merge, which is how 1.6 loses one of two sources' entries for a tag. `nested` gives the lists inside an element.
 */
export function keyedBy(keys: string[], quirks: Quirks, nested: Record<string, Lists> = {}): ListCodec {
  const convertNested = (element: unknown, convert: typeof toTrees): unknown => {
    const present = Object.entries(nested).filter(([field]) => isPlainObject((element as Aspect)?.[field]));
    const fields = present.map(([field, lists]) => [field, convert((element as Aspect)[field] as Aspect, lists)]);
    return fields.length > 0 ? { ...(element as Aspect), ...Object.fromEntries(fields) } : element;
  };
  const leaves = (node: unknown, depth: number): unknown[] => {
    if (depth > 0) return entriesOf(node).flatMap(([, child]) => leaves(child, depth - 1));
    return Array.isArray(node) && !quirks.keepsLeafArrays ? node : [node];
  };
  return {
    toTree(elements) {
      if (keys.length === 0)
        return Object.fromEntries(elements.map((one) => [typeof one === "string" ? one : "", one]));
      const tree: Aspect = {};
      for (const element of elements) {
        const path = keys.map((key) => String(valuesAt(element, key.replaceAll("␟", "."))[0] ?? ""));
        Object.assign(descend(tree, path), convertNested(element, toTrees));
      }
      return tree;
    },
    toList: (tree) => leaves(tree, Math.max(keys.length, 1)).map((element) => convertNested(element, toLists)),
  };
}

interface ColumnMapping {
  upstreams?: string[];
  downstreams?: string[];
  upstreamType?: string;
  downstreamType?: string;
  transformOperation?: string;
  confidenceScore?: number;
  query?: string;
}

function mappingOf(transformOperation: string, downstream: string, query: string, inputs: unknown): ColumnMapping[] {
  const upstreams = entriesOf(inputs).map(([urn]) => urn);
  if (upstreams.length === 0) return [];
  const attributes = (name: string): unknown[] => entriesOf(inputs).flatMap(([, input]) => valuesAt(input, name));
  const mapping = {
    upstreamType: String(attributes("upstreamType").at(-1) ?? "FIELD_SET"),
    downstreamType: String(attributes("downstreamType").at(-1) ?? "FIELD"),
    confidenceScore: Math.min(1, ...attributes("confidenceScore").map(Number)),
  };
  return [
    {
      ...mapping,
      upstreams,
      downstreams: [downstream],
      transformOperation,
      ...(/^(NONE)?$/.test(query) ? {} : { query }),
    },
  ];
}

/** Column lineage, whose paths name the transform, the downstream column, the query and then one upstream column. */
export const COLUMN_LINEAGE: ListCodec = {
  toTree(elements) {
    const tree: Aspect = {};
    for (const mapping of elements as ColumnMapping[]) {
      const { transformOperation = "NONE", downstreams = [], query = "NONE", upstreams = [] } = mapping;
      if (downstreams.length !== 1) throw new PatchError("Only lineage with one downstream can be patched");
      const inputs = descend(tree, [transformOperation, ...downstreams, query]);
      const { confidenceScore, upstreamType, downstreamType } = mapping;
      for (const upstream of upstreams) inputs[upstream] = { confidenceScore, upstreamType, downstreamType };
    }
    return tree;
  },
  toList: (tree) =>
    entriesOf(tree).flatMap(([transform, columns]) =>
      entriesOf(columns).flatMap(([column, queries]) =>
        entriesOf(queries).flatMap(([query, inputs]) => mappingOf(transform, column, query, inputs)),
      ),
    ),
};
