import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { InputError, messageOf } from "../base/errors.ts";
import { headers, snapshot, snapshotProposals, systemMetadata } from "./api/envelope.ts";
import type { Gms } from "./gms/gms.ts";
import { type Proposal, prepare } from "./gms/ingest.ts";
import { typeOf } from "./model/urn.ts";

export const INGESTION_ACTOR = "urn:li:corpuser:__ingestion";

const proposalEntry = z.object({
  entityUrn: z.string(),
  aspectName: z.string(),
  changeType: z.string().default("UPSERT"),
  aspect: z.union([z.object({ value: z.string() }), z.object({ json: z.unknown() })]),
  headers,
  systemMetadata,
});
const snapshotEntry = z.object({ proposedSnapshot: snapshot, systemMetadata });

/** Avro writes a null for an absent field, and puts `pegasus2avro` in the names of union members. */
function toPegasus(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toPegasus);
  if (typeof value !== "object" || value === null) return value;
  const copy: Record<string, unknown> = {};
  for (const [key, field] of Object.entries(value)) {
    if (field !== null && field !== undefined) copy[key.replace(".pegasus2avro.", ".")] = toPegasus(field);
  }
  return copy;
}

/** The proposals in one entry of a file written by DataHub's file sink. */
export function proposalsIn(entry: unknown): Proposal[] {
  const isSnapshot = typeof entry === "object" && entry !== null && "proposedSnapshot" in entry;
  const { data, error } = (isSnapshot ? snapshotEntry : proposalEntry).safeParse(toPegasus(entry));
  if (error) throw new InputError(`not a proposal (${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message})`);
  if ("entityUrn" in data) {
    const { entityUrn: urn, aspectName, changeType, aspect } = data;
    const value: unknown = "value" in aspect ? JSON.parse(aspect.value) : aspect.json;
    return [{ urn, aspectName, changeType, value, headers: data.headers, systemMetadata: data.systemMetadata }];
  }
  return snapshotProposals(data.proposedSnapshot, data.systemMetadata);
}

export interface Loaded {
  aspects: number;
  /** How many aspects were left out, by entity type and aspect name, because this DataHub has no such thing. */
  skipped: Record<string, number>;
}

export function isKnown(gms: Gms, { urn, aspectName }: Proposal): boolean {
  return gms.store.specs.get(typeOf(urn))?.aspects.has(aspectName) ?? false;
}

async function filesAt(path: string): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path];
  const names = (await readdir(path, { recursive: true })).filter((name) => name.endsWith(".json")).sort();
  if (names.length === 0) throw new InputError("the folder has no .json file");
  return names.map((name) => join(path, name));
}

async function naming<T>(source: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new InputError(`cannot load ${source}: ${messageOf(error).replace(/\s+/g, " ")}`);
  }
}

async function entriesOf(file: string): Promise<unknown[]> {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
  const entries: unknown = JSON.parse(text);
  if (!Array.isArray(entries)) throw new InputError("it must hold a JSON array of proposals");
  return entries;
}

/** Loads files, and folders in name order, then the given entries, which may lack required fields. */
export async function load(gms: Gms, paths: string[], entries: unknown[]): Promise<Loaded> {
  const loaded: Loaded = { aspects: 0, skipped: {} };
  const preload = (entry: unknown, index: number, partial: boolean): void => {
    try {
      for (const proposal of proposalsIn(entry)) {
        if (isKnown(gms, proposal) || !proposal.urn.startsWith("urn:li:")) {
          gms.preload([prepare(gms.store, proposal, partial)], INGESTION_ACTOR);
          loaded.aspects += 1;
        } else {
          const name = `${typeOf(proposal.urn)}.${proposal.aspectName}`;
          loaded.skipped[name] = (loaded.skipped[name] ?? 0) + 1;
        }
      }
    } catch (error) {
      throw new InputError(`entry ${index + 1}: ${messageOf(error)}`);
    }
  };
  for (const path of paths) {
    for (const file of await naming(path, () => filesAt(path))) {
      await naming(file, async () => {
        for (const [index, entry] of (await entriesOf(file)).entries()) preload(entry, index, false);
      });
    }
  }
  await naming("the proposals", async () => {
    for (const [index, entry] of entries.entries()) preload(entry, index, true);
  });
  gms.finishPreloading();
  return loaded;
}
