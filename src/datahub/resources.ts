import type { ZodType } from "zod";
import { ActionableError } from "../base/errors.ts";
import type { Logger } from "../base/log.ts";
import type { Entity } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import type { Intent } from "./intent.ts";
import { asciiJson } from "./proposals.ts";

// Vigil keeps a copy of its own records in platformResource entities, which DataHub's search never returns,
// so that a lost ledger can be rebuilt.

export const RESOURCE_ASPECTS = ["platformResourceInfo"];

const FORMAT = 1;
const REVISION_KEY = "revision:";

/** A record as DataHub has it. One that was written without a revision is at revision 0. */
export interface Resource<Body = unknown> {
  urn: string;
  id: string;
  revision: number;
  body: Body;
}

/** The schema that a record must match, and the log in which to report one that does not. */
export interface ParseOptions {
  shape?: ZodType;
  log?: Logger;
}

export function resourceUrn(kind: string, id: string): string {
  return `urn:li:platformResource:vigil-${kind}-${id}`;
}

export function resourceKindOf(urn: string): string | undefined {
  return /^urn:li:platformResource:vigil-([a-z]+)-/.exec(urn)?.[1];
}

export function resourceIntent(kind: string, id: string, record: object): Intent {
  // The blob is a bytes field, one byte to a character.
  const value = { blob: asciiJson({ format: FORMAT, record }), contentType: "JSON" };
  const platformResourceInfo = { resourceType: `vigil_${kind}`, primaryKey: id, value };
  return { urn: resourceUrn(kind, id), create: "always", aspects: { platformResourceInfo } };
}

/** The revision is stored beside the blob, so that it can be set and compared without parsing the record. */
export function withRevision(intent: Intent, revision: number): Intent {
  if (revision === 0) return intent;
  const platformResourceInfo = { ...intent.aspects?.platformResourceInfo, secondaryKeys: [REVISION_KEY + revision] };
  return { ...intent, aspects: { platformResourceInfo } };
}

export function revisionOf({ aspects }: Entity): number {
  const key = aspects.platformResourceInfo?.secondaryKeys?.find((one) => one.startsWith(REVISION_KEY));
  const revision = Number(key?.slice(REVISION_KEY.length));
  return Number.isSafeInteger(revision) && revision > 0 ? revision : 0;
}

export function envelopeOf({ aspects }: Entity): { format?: unknown; record?: unknown } {
  try {
    return JSON.parse(aspects.platformResourceInfo?.value?.blob ?? "") ?? {};
  } catch {
    return {};
  }
}

/** A malformed record is named in the log and left out, so that it does not block the others. */
export function parseResources<Body>(
  kind: string,
  entities: Iterable<Entity>,
  options: ParseOptions,
): Resource<Body>[] {
  const prefix = resourceUrn(kind, "");
  return [...entities].flatMap((entity) => {
    const { urn } = entity;
    if (!urn.startsWith(prefix)) return [];
    const { format, record } = envelopeOf(entity);
    if (typeof format === "number" && format > FORMAT)
      throw new ActionableError(`a newer Vigil wrote ${urn}`, { remedy: "upgrade this one too" });
    const issue = options.shape?.safeParse(record).error?.issues[0];
    if (format === FORMAT && record && !issue)
      return { urn, id: urn.slice(prefix.length), revision: revisionOf(entity), body: record as Body };
    const cause = format === FORMAT && issue?.path.length ? `${issue.path.join(".")} is invalid` : "it holds no record";
    options.log?.error({ urn, cause }, "skipped a malformed record in DataHub");
    return [];
  });
}

/** Records by id. Those that DataHub does not have are left out. */
export async function readResources<Body>(
  datahub: DataHub,
  kind: string,
  ids: string[],
  options: ParseOptions = {},
): Promise<Map<string, Resource<Body>>> {
  const urns = ids.map((id) => resourceUrn(kind, id));
  const entities = await datahub.read(urns, RESOURCE_ASPECTS);
  return new Map(parseResources<Body>(kind, entities.values(), options).map((one) => [one.id, one]));
}

/** Pages through every record of a kind. The listing comes from an index that lags; the records themselves are current. */
export async function* scrollResources<Body>(
  datahub: DataHub,
  kind: string,
  options: ParseOptions = {},
): AsyncGenerator<Map<string, Resource<Body>>> {
  for await (const page of datahub.scroll("platformResource", RESOURCE_ASPECTS, `resourceType:"vigil_${kind}"`))
    yield new Map(parseResources<Body>(kind, page, options).map((one) => [one.id, one]));
}
