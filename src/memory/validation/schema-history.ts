import pMap from "p-map";
import type { DataHub } from "../../datahub/client.ts";
import { entityOf } from "../../datahub/urn.ts";
import type { BaselineEntry, Memory } from "../model.ts";
import { snapshotOf } from "../rules/snapshot.ts";
import type { PastSchema } from "../rules/verdict.ts";
import type { CatalogReader, EntityState } from "./catalog-reader.ts";

/** What happened to schemas between the memories' watermarks and now. Each dataset's Timeline is read once. */
export class SchemaHistory {
  /** Datasets whose history could not be read. Their watermarks must stay where they are. */
  readonly failures = new Map<string, unknown>();
  readonly #read = new Map<string, { after: number; versions: PastSchema[] }>();
  readonly #datahub: DataHub;
  readonly #graded: boolean;

  /** Without `graded`, Timeline is read only where it could reveal a change, not just to grade one in plain sight. */
  constructor(datahub: DataHub, graded: boolean) {
    this.#datahub = datahub;
    this.#graded = graded;
  }

  #needs({ fingerprint, watermark }: BaselineEntry, state: EntityState | undefined): boolean {
    const stamp = state?.stamps.schemaMetadata;
    if (!watermark || !stamp || stamp.time <= watermark.time) return false;
    return (
      Number(stamp.version) !== Number(watermark.version) + 1 || (this.#graded && state.fingerprint !== fingerprint)
    );
  }

  async #versionsOf(dataset: string, after: number, { snapshot, stamps }: EntityState): Promise<PastSchema[]> {
    const seenAt = stamps.schemaMetadata?.time ?? 0;
    // Versions later than the reader's have events of their own. Its own version's row number may be out of date by now.
    const transactions = (await this.#datahub.schemaTimeline(dataset, after)).filter(({ time }) => time <= seenAt);
    const versions = await pMap(
      transactions,
      async ({ row, ...change }): Promise<PastSchema[]> => {
        if (change.time === seenAt) return [{ ...change, snapshot: { ...snapshot, state: "live" } }];
        const stored = await this.#datahub.readVersion(dataset, "schemaMetadata", row);
        return stored ? [{ ...change, snapshot: snapshotOf(dataset, stored) }] : [];
      },
      { concurrency: 4 },
    );
    return versions.flat();
  }

  async load(memories: Memory[], catalog: CatalogReader): Promise<void> {
    const wanted = new Map<string, number>();
    for (const { dependsOn, baseline } of memories) {
      for (const dataset of dependsOn.map(entityOf)) {
        const entry = baseline[dataset];
        if (!entry?.watermark || !this.#needs(entry, catalog.states.get(dataset)) || this.failures.has(dataset))
          continue;
        const after = Math.min(entry.watermark.time, wanted.get(dataset) ?? Number.POSITIVE_INFINITY);
        if (after < (this.#read.get(dataset)?.after ?? Number.POSITIVE_INFINITY)) wanted.set(dataset, after);
      }
    }
    const read = async ([dataset, after]: [string, number]): Promise<void> => {
      try {
        this.#read.set(dataset, {
          after,
          versions: await this.#versionsOf(dataset, after, catalog.states.get(dataset) as EntityState),
        });
      } catch (error) {
        this.failures.set(dataset, error);
      }
    };
    await pMap(wanted, read, { concurrency: 8 });
  }

  since(dataset: string, watermark: BaselineEntry["watermark"]): PastSchema[] {
    return watermark ? (this.#read.get(dataset)?.versions ?? []).filter(({ time }) => time > watermark.time) : [];
  }
}
