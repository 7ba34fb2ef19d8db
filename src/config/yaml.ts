import { readFileSync } from "node:fs";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { LineCounter, parseDocument } from "yaml";
import { InputError, messageOf } from "../base/errors.ts";

/** Reads a file that a person saved, honouring its byte-order mark. */
export function readText(file: string): string {
  try {
    return legacyHookDecode(readFileSync(file));
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}`);
  }
}

/** Scalars stay text. An error gives its line number but not the line, which may hold a secret. */
export function parseYaml(text: string, source: string): unknown {
  const lineCounter = new LineCounter();
  const document = parseDocument(text.replace(/\r\n?/g, "\n"), {
    schema: "failsafe",
    customTags: ["null"],
    merge: true,
    prettyErrors: false,
    lineCounter,
  });
  const [error] = document.errors;
  if (error) throw new InputError(`${source}, line ${lineCounter.linePos(error.pos[0]).line}: ${error.message}`);
  return document.toJS();
}
