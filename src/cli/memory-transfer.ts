import { pipeline } from "node:stream/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { MAX_IMPORT_BYTES } from "../api/routes.ts";
import { InputError } from "../base/errors.ts";
import { megabytes } from "../base/heap.ts";
import { readText } from "../config/files.ts";
import type { ExportFilters } from "../memory/api.ts";
import { transferClient } from "../server/client.ts";
import { imported } from "./memory-text.ts";
import { type DaemonFlags, locateDaemon } from "./options.ts";
import { print } from "./print.ts";

export type ExportFlags = Omit<DaemonFlags, "json"> & ExportFilters;

export async function exportMemories({ config, url, ...filters }: ExportFlags): Promise<void> {
  const client = transferClient(...(await locateDaemon({ config, url })));
  await pipeline(await client.exportMemories(filters), process.stdout, { end: false });
}

async function readStandardInput(): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    size += chunk.length;
    if (size > MAX_IMPORT_BYTES)
      throw new InputError(`standard input has more than the limit of ${megabytes(MAX_IMPORT_BYTES)}`);
    chunks.push(chunk);
  }
  return legacyHookDecode(Buffer.concat(chunks));
}

export async function importMemories(file: string, flags: DaemonFlags): Promise<void> {
  const text = file === "-" ? await readStandardInput() : readText(file, MAX_IMPORT_BYTES);
  const client = transferClient(...(await locateDaemon(flags)));
  print(flags, await client.importMemories(text), imported);
}
