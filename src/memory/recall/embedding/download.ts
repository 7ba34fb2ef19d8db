import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { mkdir, open, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { tryLock } from "fs-native-extensions";
import { interceptors, request } from "undici";
import { messageOf, UnavailableError } from "../../../base/errors.ts";
import { megabytes } from "../../../base/heap.ts";
import { openDispatcher } from "../../../base/network.ts";
import { DEFAULT_MODEL } from "../../../config/embeddings.ts";
import { resolvePath } from "../../../config/files.ts";
import type { Config } from "../../../config/schema.ts";

const SILENCE_MS = 30_000;
const LOCK_POLL_MS = 100;
/** ONNX cannot hold a larger model in one file. */
const MAX_FILE_BYTES = 2 ** 31;

/** The default model is pinned, so that every installation runs the files that recall was measured with. */
const DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9";
const DEFAULT_CHECKSUMS: Record<string, string> = {
  "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
  "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
  "tokenizer_config.json": "9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3",
};

/** Whether some files are the default model's, wherever they came from. */
export function isDefaultModel(checksums: string[]): boolean {
  return checksums.every((checksum) => Object.values(DEFAULT_CHECKSUMS).includes(checksum));
}

export async function checksumOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  return hash.digest("hex");
}

function cacheOf({ embeddings, base_dir }: Config): string {
  if (embeddings.cache_dir) return resolvePath(embeddings.cache_dir, base_dir);
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "vigil", "models");
}

/** A file appears under its own name only when it is whole. Requires the folder's lock. */
async function download(
  { proxy }: Config,
  { url, path, checksum }: { url: string; path: string; checksum: string | undefined },
  signal: AbortSignal,
): Promise<void> {
  const partial = `${path}.partial`;
  const agent = openDispatcher(proxy, { maxResponseSize: MAX_FILE_BYTES });
  try {
    const dispatcher = agent.compose(interceptors.redirect({ maxRedirections: 5 }));
    const patience = { headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS };
    const { statusCode, headers, body } = await request(url, { dispatcher, signal, ...patience });
    // A proxy's sign-in page comes with status 200.
    if (statusCode !== 200 || String(headers["content-type"]).startsWith("text/html")) {
      await body.dump();
      throw new Error(statusCode === 200 ? "it answered with a web page" : `it answered ${statusCode}`);
    }
    if (Number(headers["content-length"]) > MAX_FILE_BYTES) {
      await body.dump();
      throw new Error(`it is larger than the limit of ${megabytes(MAX_FILE_BYTES)}`);
    }
    await mkdir(dirname(path), { recursive: true });
    await pipeline(body, createWriteStream(partial, { flush: true }));
    if (checksum && (await checksumOf(partial)) !== checksum) throw new Error("its checksum is wrong");
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    throw new UnavailableError(`could not download ${url}: ${messageOf(error)}`);
  } finally {
    await agent.destroy();
  }
}

/** The folder that holds some files of a Hugging Face repository. Processes that start together download them once. */
export async function cachedModel(
  config: Config,
  model: string,
  files: string[],
  signal: AbortSignal,
): Promise<string> {
  const isDefault = model === DEFAULT_MODEL;
  const [repository, revision = isDefault ? DEFAULT_REVISION : "main"] = model.split("@") as [string, string?];
  const folder = join(cacheOf(config), repository, revision);
  const missing = (): string[] => files.filter((file) => !existsSync(join(folder, file)));
  if (missing().length === 0) return folder;
  await mkdir(folder, { recursive: true });
  const lock = await open(join(folder, "lock"), "a");
  try {
    while (!tryLock(lock.fd)) await sleep(LOCK_POLL_MS, undefined, { signal });
    for (const file of missing()) {
      const url = `${config.embeddings.hub_url.replace(/\/+$/, "")}/${repository}/resolve/${revision}/${file}`;
      const checksum = isDefault ? DEFAULT_CHECKSUMS[file] : undefined;
      await download(config, { url, path: join(folder, file), checksum }, signal);
    }
    return folder;
  } finally {
    await lock.close();
  }
}
