import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { InputError, messageOf } from "../base/errors.ts";
import { proposalsInEntry } from "../base/metadata/proposals.ts";
import type { Gms } from "./gms/gms.ts";
import { type Proposal, prepare } from "./gms/ingest.ts";
import { aspectNameOf } from "./model/registry.ts";
import { typeOf } from "./model/urn.ts";

export const INGESTION_ACTOR = "urn:li:corpuser:__ingestion";

export function proposalsIn(entry: unknown): Proposal[] {
  return proposalsInEntry(entry, aspectNameOf);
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

async function nameInErrors<T>(name: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new InputError(`cannot load ${name}: ${messageOf(error).replace(/\s+/g, " ")}`);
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
    for (const file of await nameInErrors(path, () => filesAt(path))) {
      await nameInErrors(file, async () => {
        for (const [index, entry] of (await entriesOf(file)).entries()) preload(entry, index, false);
      });
    }
  }
  await nameInErrors("the proposals", async () => {
    for (const [index, entry] of entries.entries()) preload(entry, index, true);
  });
  gms.finishPreloading();
  return loaded;
}
