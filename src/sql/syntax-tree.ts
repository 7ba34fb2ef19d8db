/**
 * The library has about a thousand node types, each with its own field names. They are all held in this one shape, so
 * that a walk reaches every child of a node that it has no rule for.
 */
export interface Node {
  /** Empty for a plain record, such as a join or a window frame. */
  type: string;
  /** Fields that are null, false or empty are left out. */
  fields: Record<string, Value>;
  /** The position of an identifier among the tokens. */
  token?: number;
}

export type Value = Node | Value[] | string | number | boolean;

/** Records that can have a single field, which would otherwise be taken for a node's type. */
const RECORD_FIELDS = new Set(["this", "expressions", "expression", "value", "data_type", "Preceding", "Following"]);

/** `tokenAt` maps an offset in the parsed text to a token's position. */
export function toTree(raw: unknown, tokenAt: Map<number, number>): Value | undefined {
  if (raw === null || raw === undefined) return undefined;
  if (typeof raw === "string" || typeof raw === "number" || typeof raw === "boolean") return raw;
  if (typeof raw !== "object") return String(raw);
  if (Array.isArray(raw)) return raw.map((item) => toTree(item, tokenAt) ?? false);

  const entries = Object.entries(raw);
  const [only] = entries;
  if (only && entries.length === 1 && !RECORD_FIELDS.has(only[0])) {
    const payload = toTree(only[1], tokenAt);
    if (isNode(payload) && (payload.type === "" || payload.type === only[0])) return { ...payload, type: only[0] };
    return { type: only[0], fields: payload === undefined ? {} : { this: payload } };
  }
  const isIdentifier = "name" in raw && "quoted" in raw && !("args" in raw);
  const node: Node = { type: isIdentifier ? "identifier" : "", fields: {} };
  for (const [key, field] of entries) {
    if (key === "span") {
      if (isIdentifier && field) node.token = tokenAt.get(field.start);
      continue;
    }
    // NULLS LAST is stored as false, and differs from saying nothing.
    if ((field === false && key !== "nulls_first") || (Array.isArray(field) && field.length === 0)) continue;
    const value = toTree(field, tokenAt);
    if (value !== undefined) node.fields[key] = value;
  }
  return node;
}

export function isNode(value: Value | undefined): value is Node {
  return typeof value === "object" && !Array.isArray(value);
}

/** Every walk calls this for every node, and `flatMap` made it several times slower. */
function addNodes(value: Value | undefined, found: Node[]): void {
  if (Array.isArray(value)) for (const item of value) addNodes(item, found);
  else if (isNode(value)) found.push(value);
}

export function child(node: Node | undefined, field: string): Node | undefined {
  const value = node?.fields[field];
  return isNode(value) ? value : undefined;
}

export function children(node: Node | undefined, ...fields: string[]): Node[] {
  const found: Node[] = [];
  for (const field of fields) addNodes(node?.fields[field], found);
  return found;
}

export function allChildren(node: Node, except: readonly string[] = []): Node[] {
  const found: Node[] = [];
  for (const field in node.fields) if (!except.includes(field)) addNodes(node.fields[field], found);
  return found;
}

/** The node and all below it, parents first. */
export function descendants(node: Node, found: Node[] = []): Node[] {
  found.push(node);
  for (const next of allChildren(node)) descendants(next, found);
  return found;
}

export function depthOf(node: Node): number {
  let depth = 0;
  for (let level = [node]; level.length > 0; level = level.flatMap((parent) => allChildren(parent))) depth++;
  return depth;
}

/** A field that holds a string or an identifier, as text. */
export function textOf(node: Node | undefined, field: string): string {
  const value = node?.fields[field];
  if (isNode(value)) return textOf(value, "name");
  return typeof value === "string" ? value : "";
}

export function unbracketed(node: Node): Node {
  const inner = node.type === "paren" ? child(node, "this") : undefined;
  return inner ? unbracketed(inner) : node;
}

export function isSetOperation(node: Node): boolean {
  return node.type === "union" || node.type === "intersect" || node.type === "except";
}

export function isQueryNode(node: Node): boolean {
  return node.type === "select" || node.type === "subquery" || isSetOperation(node);
}

/** The lower-case name of a call. The library gives common functions node types of their own. */
export function functionName(node: Node): string {
  if (node.type !== "function" && node.type !== "aggregate_function") return node.type;
  return textOf(node, "name")
    .toLowerCase()
    .replace(/^safe\.| with ordinality$/g, "");
}

export function numberOf(node: Node | undefined): number | undefined {
  const inner = node && unbracketed(node);
  return inner?.fields.literal_type === "number" ? Number(inner.fields.value) : undefined;
}

/** The parts of `a.b.c`, which may name a column or a field inside one. */
export function pathOf(node: Node): string[] | undefined {
  if (node.type === "column") return children(node, "table", "name").map((part) => textOf(part, "name"));
  const inner = node.type === "dot" ? child(node, "this") : undefined;
  const path = inner && pathOf(inner);
  return path && [...path, textOf(node, "field")];
}

/** A field that lists identifiers, which some node types hold as plain strings. */
export function namesOf(node: Node | undefined, field: string): string[] {
  return [node?.fields[field] ?? []].flat().map((name) => (isNode(name) ? textOf(name, "name") : String(name)));
}
