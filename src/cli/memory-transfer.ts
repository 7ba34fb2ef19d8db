import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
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

export async function importMemories(file: string, flags: DaemonFlags): Promise<void> {
  const text = file === "-" ? legacyHookDecode(await buffer(process.stdin)) : readText(file);
  const client = transferClient(...(await locateDaemon(flags)));
  print(flags, await client.importMemories(text), imported);
}
