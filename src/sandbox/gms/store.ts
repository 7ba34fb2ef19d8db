import { isDeepStrictEqual } from "node:util";
import { SYSTEM_ACTOR } from "../../base/metadata/aspect.ts";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, type EntitySpec, entitySpecs, type Mode } from "../model/registry.ts";
import { bearsLineage } from "../model/relationships.ts";
import { typeOf } from "../model/urn.ts";

/** The latest version, and twenty before it. */
const VERSIONS_KEPT = 21;

export interface Stamp {
  time: number;
  actor: string;
}

export interface SystemMetadata {
  lastObserved?: number;
  runId?: string;
  lastRunId?: string;
  pipelineName?: string;
  properties?: Record<string, string>;
  version?: string;
  aspectCreated?: Stamp;
  aspectModified?: Stamp;
}

/** One stored version of an aspect. */
export interface Row {
  value: Aspect;
  systemMetadata: SystemMetadata;
  auditStamp: Stamp;
  /** The number under which an older row is stored: one less than the version that replaced it. */
  rowNumber?: number;
}

export function rowNumberOf(row: Row): number {
  return row.rowNumber ?? Number(row.systemMetadata.version);
}

/** One record of the change log. */
export interface ChangeLogRecord {
  urn: string;
  aspectName: string;
  changeType: "UPSERT" | "RESTATE" | "DELETE";
  row?: Row;
  previous?: Row;
  headers?: Record<string, string>;
  created: Stamp;
}

/** GMS's SQL table: the recent versions of every aspect, visible as soon as they are written. */
export class Store {
  readonly mode: Mode;
  /** The fields that properties have had in the search index. Only a reindex would remove one. */
  readonly searchFields = new Set<string>();
  readonly specs: Map<string, EntitySpec>;
  readonly #entities = new Map<string, Map<string, Row[]>>();
  readonly #urnsByType = new Map<string, Set<string>>();

  constructor(mode: Mode) {
    this.mode = mode;
    this.specs = entitySpecs(mode);
  }

  spec(type: string): EntitySpec {
    const spec = this.specs.get(type);
    if (!spec) throw new Refusal("validation", `Failed to find entity with name ${type} in EntityRegistry`);
    return spec;
  }

  /** Each aspect's versions, oldest first. */
  history(urn: string): Map<string, Row[]> | undefined {
    return this.#entities.get(urn);
  }

  latest(urn: string, aspectName: string): Row | undefined {
    return this.history(urn)?.get(aspectName)?.at(-1);
  }

  /** Whether the entity exists and is not soft-deleted. */
  isLive(urn: string): boolean {
    return this.#entities.has(urn) && this.latest(urn, "status")?.value.removed !== true;
  }

  urns(type?: string): string[] {
    return [...(type ? (this.#urnsByType.get(type) ?? []) : this.#entities.keys())];
  }

  /**
   * Stores a version if there is a new one. `edits` counts the changes that one batch made to the aspect: each takes a
   * version number, but only the last is stored. Returns the change to announce, if there is one.
   */
  put(
    urn: string,
    aspectName: string,
    row: Row,
    edits: number,
    headers?: Record<string, string>,
  ): ChangeLogRecord | undefined {
    const aspects = this.#entities.get(urn) ?? new Map<string, Row[]>();
    const rows = aspects.get(aspectName) ?? [];
    const previous = rows.at(-1);
    const same = previous !== undefined && edits === 0;
    const version = String(Math.max(Number(previous?.systemMetadata.version ?? 0) + edits, 1));
    const { lastObserved, runId, aspectModified } = row.systemMetadata;
    row.systemMetadata.version = version;
    if (previous) {
      // An update stores the run and the time, but not the rest of the proposal's system metadata.
      const lastRunId = previous.systemMetadata.runId;
      const systemMetadata = { ...previous.systemMetadata, lastObserved, runId, lastRunId, version };
      if (!same && aspectModified) systemMetadata.aspectModified = aspectModified;
      if (same) rows.pop();
      else previous.rowNumber = Number(version) - 1;
      rows.push({ ...(same ? previous : row), systemMetadata });
      if (rows.length > VERSIONS_KEPT) rows.shift();
    } else {
      row.systemMetadata.aspectCreated = aspectModified;
      this.#entities.set(urn, aspects.set(aspectName, [row]));
      this.#urnsByType.set(typeOf(urn), (this.#urnsByType.get(typeOf(urn)) ?? new Set<string>()).add(urn));
    }
    const restated = same || (edits > 1 && isDeepStrictEqual(previous?.value, row.value));
    if (restated && !bearsLineage(aspectName)) return undefined;
    return {
      urn,
      aspectName,
      changeType: restated ? "RESTATE" : "UPSERT",
      row,
      previous,
      headers,
      created: row.auditStamp,
    };
  }

  /** Deleting the key deletes the entity, with one event for all its aspects. */
  delete(urn: string, aspectName: string, actor: string): ChangeLogRecord | undefined {
    const previous = this.latest(urn, aspectName);
    if (!previous) return undefined;
    const whole = aspectName === this.spec(typeOf(urn)).keyAspect;
    if (whole) {
      this.#entities.delete(urn);
      this.#urnsByType.get(typeOf(urn))?.delete(urn);
    } else this.history(urn)?.delete(aspectName);
    const created = { time: Date.now(), actor: whole ? actor : SYSTEM_ACTOR };
    return { urn, aspectName, changeType: "DELETE", previous, created };
  }
}
