import { Refusal } from "./refusal.ts";
import { type Aspect, type EntitySpec, MODEL } from "./registry.ts";

const MAX_ENCODED_LENGTH = 512;

export function typeOf(urn: string): string {
  return /^urn:li:(\w+):/.exec(urn)?.[1] ?? "";
}

/** The components of a URN's key. Only commas outside nested parentheses separate them. */
export function partsOf(urn: string): string[] {
  const key = /^urn:li:\w+:(.+)$/s.exec(urn)?.[1];
  if (key === undefined) throw new Refusal("argument", `Invalid urn: ${urn}`);
  if (!key.startsWith("(")) return [key];
  const parts: string[] = [];
  let depth = 0;
  let from = 1;
  for (const { 0: mark, index } of key.matchAll(/[(),]/g)) {
    if (mark !== ",") depth += mark === "(" ? 1 : -1;
    if (depth === 0 || (depth === 1 && mark === ",")) {
      parts.push(key.slice(from, index));
      from = index + 1;
    }
    if (depth === 0) break;
  }
  if (depth !== 0 || from !== key.length || parts.includes("")) throw new Refusal("argument", `Invalid urn: ${urn}`);
  return parts;
}

/** Java's URLEncoder keeps a space as one character, and escapes five marks that JavaScript leaves alone. */
function encodedLength(urn: string): number {
  return new URLSearchParams({ "": urn }).toString().length - 1;
}

function hasRawDelimiter(urn: string): boolean {
  return partsOf(urn).some((part) => !/^urn:li:|%2[89]/.test(part) && /[(),]/.test(part));
}

/** The rules for a URN that is written to, with the strict validation that DataHub's quickstart turns on. */
export function checkUrn(urn: string, spec: EntitySpec): void {
  const refuse = (why: string): never => {
    throw new Refusal("argument", `Invalid urn ${urn}: ${why}`);
  };
  const key = keyOf(urn, spec);
  if (urn.trim() !== urn) refuse("it has leading or trailing whitespace");
  if (urn.includes("␟")) refuse("it contains the unit separator");
  if (spec.type !== "schemaField" && encodedLength(urn) > MAX_ENCODED_LENGTH) {
    refuse(`it is longer than ${MAX_ENCODED_LENGTH} bytes when URL-encoded`);
  }
  if (hasRawDelimiter(urn)) refuse("a component has a comma or parenthesis that is not encoded");
  for (const [field, type] of spec.keyFields) {
    if (MODEL.enums[type]?.includes(String(key[field])) === false) refuse(`its ${field} is unknown`);
  }
}

export function keyOf(urn: string, spec: EntitySpec): Aspect {
  const parts = partsOf(urn);
  if (parts.length !== spec.keyFields.length) {
    throw new Refusal("argument", `Invalid urn ${urn}: its key must be (${spec.keyFields.map(([field]) => field)})`);
  }
  return Object.fromEntries(spec.keyFields.map(([field], index) => [field, parts[index]]));
}

/** What GMS adds, beside the key, when the first write to a URN creates its entity. */
export function defaultAspects(urn: string, spec: EntitySpec): Record<string, Aspect> {
  const key = keyOf(urn, spec);
  const tool = key.dashboardTool ?? key.orchestrator ?? (key.flow && partsOf(String(key.flow))[0]);
  const platform = key.platform ?? (tool && `urn:li:dataPlatform:${tool}`);
  const folders = spec.type === "dataset" ? String(key.name).split(".").slice(0, -1) : [];
  const path = (folders.length > 0 ? folders : ["Default"]).map((id) => ({ id }));
  return {
    [spec.keyAspect]: key,
    ...(spec.aspects.has("browsePathsV2") && { browsePathsV2: { path } }),
    ...(spec.aspects.has("dataPlatformInstance") && platform ? { dataPlatformInstance: { platform } } : {}),
  };
}
