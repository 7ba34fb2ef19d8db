import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { InputError, messageOf } from "../base/errors.ts";

/** Makes a path from the settings absolute. `~/` is the home folder, and any other relative path starts at `baseDir`. */
export function resolvePath(file: string, baseDir: string): string {
  return file.startsWith("~/") ? resolve(homedir(), file.slice(2)) : resolve(baseDir, file);
}

/** Reads a file that a person saved, honouring its byte-order mark. */
export function readText(file: string): string {
  try {
    return legacyHookDecode(readFileSync(file));
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}`);
  }
}
