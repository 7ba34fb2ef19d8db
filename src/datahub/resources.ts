import type { Entity } from "./aspects.ts";
import type { DataHub } from "./client.ts";
import type { Intent } from "./intent.ts";
import { asciiJson } from "./proposals.ts";

// Vigil keeps a copy of its own records in platformResource entities, which DataHub's search never returns,
// so that a lost ledger can be rebuilt.

export function resourceUrn(kind: string, id: string): string {
  return `urn:li:platformResource:vigil-${kind}-${id}`;
}

export function resourceIntent(kind: string, id: string, record: object): Intent {
  // The blob is a bytes field, one byte to a character.
  const value = { blob: asciiJson({ format: 1, record }), contentType: "JSON" };
  const platformResourceInfo = { resourceType: `vigil_${kind}`, primaryKey: id, value };
  return { urn: resourceUrn(kind, id), create: "always", aspects: { platformResourceInfo } };
}

function recordsIn<Stored>(kind: string, entities: Iterable<Entity>): Map<string, Stored> {
  const records = new Map<string, Stored>();
  for (const { aspects } of entities) {
    const info = aspects.platformResourceInfo;
    if (info?.resourceType !== `vigil_${kind}` || !info.value) continue;
    const { format, record } = JSON.parse(info.value.blob) as { format: number; record: Stored };
    if (format !== 1)
      throw new Error(`a newer Vigil wrote ${resourceUrn(kind, info.primaryKey)}: upgrade this one too`);
    records.set(info.primaryKey, record);
  }
  return records;
}

/** Records by id. Those that DataHub does not have are left out. */
export async function readResources<Stored>(
  datahub: DataHub,
  kind: string,
  ids: string[],
): Promise<Map<string, Stored>> {
  const entities = await datahub.read(
    ids.map((id) => resourceUrn(kind, id)),
    ["platformResourceInfo"],
  );
  return recordsIn(kind, entities.values());
}

/** Pages through every record of a kind. The listing comes from an index that lags; the records themselves are current. */
export async function* scrollResources<Stored>(datahub: DataHub, kind: string): AsyncGenerator<Map<string, Stored>> {
  for await (const page of datahub.scroll(
    "platformResource",
    ["platformResourceInfo"],
    `resourceType:"vigil_${kind}"`,
  )) {
    yield recordsIn(kind, page);
  }
}
