/** `urn:li:<type>:<key>`, where a compound key is `(part,part,…)` and its parts may be URNs themselves. */
export interface ParsedUrn {
  type: string;
  parts: string[];
}

const MAX_ENCODED_LENGTH = 512;
const MAX_COLUMN_URN_LENGTH = 2000;

export function entityTypeOf(urn: string): string {
  return urn.slice(7, urn.indexOf(":", 7));
}

function splitTuple(inner: string): string[] | undefined {
  const parts: string[] = [];
  let depth = 0;
  let start = 0;
  for (let at = 0; at < inner.length; at++) {
    if (inner[at] === "(") depth++;
    else if (inner[at] === ")" && --depth < 0) return undefined;
    else if (inner[at] === "," && depth === 0) {
      parts.push(inner.slice(start, at));
      start = at + 1;
    }
  }
  parts.push(inner.slice(start));
  return depth === 0 && !parts.includes("") ? parts : undefined;
}

/** Undefined for text that is not a URN. Case is kept: DataHub treats URNs that differ in case as different entities. */
export function parseUrn(urn: string): ParsedUrn | undefined {
  const [, type, key] = /^urn:li:([a-zA-Z]\w*):([^␟\p{Cc}\p{Cs}]+)$/u.exec(urn) ?? [];
  if (!type || !key || urn.trim() !== urn) return undefined;
  if (!key.startsWith("(")) return { type, parts: [key] };
  const parts = key.endsWith(")") ? splitTuple(key.slice(1, -1)) : undefined;
  return parts && { type, parts };
}

/** Whether GMS would store this URN. Rest.li drops a proposal for any other and still answers "success". */
export function isUrn(text: string): boolean {
  const parsed = text.length <= MAX_COLUMN_URN_LENGTH ? parseUrn(text) : undefined;
  if (!parsed) return false;
  return parsed.type === "schemaField" || new URLSearchParams({ "": text }).toString().length <= MAX_ENCODED_LENGTH + 1;
}

function unescapePart(part: string): string {
  return part.replace(/%2[89C]/g, decodeURIComponent);
}

export function columnUrn(entity: string, path: string): string {
  return `urn:li:schemaField:(${entity},${path.replace(/[(),]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`)})`;
}

export function parseColumnUrn(urn: string): { entity: string; path: string } | undefined {
  const parsed = urn.startsWith("urn:li:schemaField:") ? parseUrn(urn) : undefined;
  const [entity, ...path] = parsed?.parts ?? [];
  return entity && path.length > 0 ? { entity, path: unescapePart(path.join(",")) } : undefined;
}

/** The entity that a URN names, or that holds the column that it names. */
export function entityOf(urn: string): string {
  return parseColumnUrn(urn)?.entity ?? urn;
}

/** A field path as people write it: `[version=2.0].[type=struct].buyer.[type=int].id` is `buyer.id`. */
export function plainPath(path: string): string {
  return path.startsWith("[version=")
    ? path.replace(/\[(?:version|type|key)=.*?\](?:\.|$)/g, "").replace(/\.$/, "")
    : path;
}

export function parseDatasetUrn(urn: string): { platform: string; name: string; env: string } | undefined {
  const parsed = parseUrn(urn);
  const [platform, name, env] = parsed?.type === "dataset" ? parsed.parts : [];
  if (!platform || !name || !env) return undefined;
  return { platform: platform.replace("urn:li:dataPlatform:", ""), name: unescapePart(name), env };
}

export function isDbt(urn: string): boolean {
  return urn.startsWith("urn:li:dataset:(urn:li:dataPlatform:dbt,");
}

/**
 * Returns the datasets that a table name in SQL may refer to. Either name may have leading parts that the other lacks.
 * Unlike `urnsNamed` in names.ts, it takes a name that is longer than the dataset's, and it never skips a part in the
 * middle, because a database would not.
 */
export function datasetsNamed({ parts }: { parts: string[] }, urns: string[]): string[] {
  return urns.filter((urn) => {
    const own = (parseDatasetUrn(urn)?.name ?? "").toLowerCase().split(".");
    return parts.slice(-own.length).every((part, n, all) => part.toLowerCase() === own.at(n - all.length));
  });
}

export function datasetUrn(platform: string, name: string, env = "PROD"): string {
  return `urn:li:dataset:(urn:li:dataPlatform:${platform},${name},${env})`;
}

/** A short name for people: the table, model, job or term, without platform or environment. */
export function nameOf(urn: string): string {
  const column = parseColumnUrn(urn);
  if (column) return `${nameOf(column.entity)}.${plainPath(column.path)}`;
  const parts = parseUrn(urn)?.parts ?? [urn];
  return unescapePart(parts[1] ?? parts[0] ?? urn);
}

/** The short name followed by the platform, as in `shop.orders (dbt)`. */
export function nameWithPlatform(urn: string): string {
  const platform = parseDatasetUrn(entityOf(urn))?.platform;
  return platform ? `${nameOf(urn)} (${platform})` : nameOf(urn);
}

/** The short name, with the platform if another URN has the same name. A dbt node shares its table's name, so it always has it. */
export function nameAmong(urn: string, others: string[] = []): string {
  const collides = others.some((other) => other !== urn && nameOf(other).toLowerCase() === nameOf(urn).toLowerCase());
  return collides || isDbt(entityOf(urn)) ? nameWithPlatform(urn) : nameOf(urn);
}
