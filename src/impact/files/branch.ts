import { statSync } from "node:fs";
import { InputError, messageOf } from "../../base/errors.ts";
import { megabytes } from "../../base/heap.ts";
import { readText } from "../../config/files.ts";
import { type Branch, MAX_NODES, MAX_PROPOSALS, MAX_REQUEST_BYTES } from "../api.ts";
import { againstBase } from "./base.ts";
import { type Manifest, reduceManifest } from "./manifest.ts";
import { reduceMetadataFile } from "./metadata-file.ts";

/** Node's longest string is a little longer. */
const MAX_FILE_BYTES = 500 * 1024 * 1024;
const EXPECTED = "give dbt's target/manifest.json, or a file that `datahub ingest` wrote to a file sink";

export interface BranchOptions {
  base?: string;
  env?: string;
  platformInstance?: string;
}

function readJson(file: string): unknown {
  if (statSync(file, { throwIfNoEntry: false })?.isDirectory())
    throw new InputError(`${file} is a folder: ${EXPECTED}`);
  const text = readText(file, MAX_FILE_BYTES);
  if (text.trim() === "") throw new InputError(`${file} is empty: ${EXPECTED}`);
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's message may quote the file, which may be one with secrets that was given by mistake.
    const position = /at position \d+/.exec(messageOf(error))?.[0];
    throw new InputError(`${file} is not JSON, or is cut short${position ? ` (${position})` : ""}: ${EXPECTED}`);
  }
}

function naming<Result>(file: string, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    throw new InputError(`cannot use ${file}: ${messageOf(error)}`);
  }
}

function manifestIn(json: unknown, file: string): Manifest {
  const version = (json as { metadata?: { dbt_schema_version?: unknown } } | null)?.metadata?.dbt_schema_version;
  const artifact = /\/dbt\/([\w-]+)\/v\d/.exec(String(version))?.[1];
  if (!artifact) throw new InputError(`${file} is not a dbt manifest: ${EXPECTED}`);
  if (artifact !== "manifest")
    throw new InputError(`${file} is dbt's ${artifact.replace("-", "_")}.json: give the manifest.json beside it`);
  return naming(file, () => reduceManifest(json, file));
}

function reduce(file: string, { base, env, platformInstance }: BranchOptions): Branch {
  const json = readJson(file);
  if (Array.isArray(json)) {
    if ((base ?? env ?? platformInstance) !== undefined)
      throw new InputError(
        `--base, --env and --platform-instance are for a dbt manifest, and ${file} is a metadata file`,
      );
    return { proposals: naming(file, () => reduceMetadataFile(json)) };
  }
  const manifest = manifestIn(json, file);
  const nodes = base
    ? againstBase(manifest, manifestIn(readJson(base), base))
    : { nodes: [...manifest.nodes.values()].map(({ node }) => node) };
  return { dbt: { name: manifest.name, adapter: manifest.adapter, env, platformInstance, ...nodes } };
}

/** Reads a dbt manifest or a DataHub metadata file, and keeps what the daemon needs of it. */
export function readBranch(file: string, options: BranchOptions = {}): Branch {
  const branch = reduce(file, options);
  const [count, most] = branch.dbt
    ? [branch.dbt.nodes.length, MAX_NODES]
    : [branch.proposals?.length ?? 0, MAX_PROPOSALS];
  if (count > most)
    throw new InputError(`${file} has ${count} ${branch.dbt ? "nodes" : "aspects"}, and the limit is ${most}`);
  const size = Buffer.byteLength(JSON.stringify(branch));
  if (size > MAX_REQUEST_BYTES) {
    const remedy = branch.dbt ? "--base leaves out the models that are unchanged" : "ingest fewer datasets into it";
    throw new InputError(
      `${file} comes to ${megabytes(size)} once reduced, and the limit is ${megabytes(MAX_REQUEST_BYTES)}: ${remedy}`,
    );
  }
  return branch;
}
