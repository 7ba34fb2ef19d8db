import { LineCounter, parseDocument } from "yaml";
import { InputError } from "../base/errors.ts";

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
