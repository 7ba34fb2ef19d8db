import { isPlainObject, omit } from "es-toolkit";
import { z } from "zod";
import { digest } from "../../base/digest.ts";
import { AmbiguousError, InputError } from "../../base/errors.ts";
import { checkDepth, validate } from "../../events/input.ts";
import { type Input, MEMORY_OPERATIONS } from "../api.ts";
import { documentUrn, urn } from "../fields.ts";
import { type Memory, memoryStatus } from "../model.ts";
import { MEMORY_RECORD } from "../rebuild.ts";
import { statusSchema } from "../rules/finding.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { EXPORT_FORMAT } from "./export.ts";

// Reads a file of memories in JSON Lines, without asking DataHub or the ledger anything.

export interface ImportFile {
  /** Lines that an export wrote, with their verdicts. */
  exported: { line: number; memory: Memory }[];
  /** Lines that hold only what recording takes. */
  claims: { line: number; input: Input<"record"> }[];
  snapshots: Map<string, Snapshot>;
}

const CLAIM = MEMORY_OPERATIONS.record.input.omit({ supersedes: true });

/** What an exported line must hold beyond the shape of a stored memory. */
const EXPORTED = z.object({
  format: z.literal(EXPORT_FORMAT, "was written by a newer Vigil: upgrade this one"),
  status: statusSchema,
  urn: documentUrn,
  origin: z.enum(["recorded", "adopted"], "must be recorded or adopted: a report belongs to its diagnosis"),
  forgotten: z.never().optional(),
  withdraw: z.boolean(),
  supersedes: documentUrn.nullable(),
  recordedBy: urn,
  dependsOn: z.array(urn).min(1),
  inferred: z.array(urn).optional(),
  escalateTo: z.array(urn),
  baseline: z.record(
    urn,
    z.object({ fingerprint: z.string(), watermark: z.object({ time: z.number(), version: z.string() }).optional() }),
  ),
  snapshots: z.record(z.string(), z.looseObject({ urn })).default({}),
});

/** Puts a line's number on an error that its content caused. */
export function atLine(line: number, error: unknown): unknown {
  if (!(error instanceof InputError)) return error;
  const message = `nothing was imported, because of line ${line}: ${error.message}`;
  return error instanceof AmbiguousError ? new AmbiguousError(message, error.candidates) : new InputError(message);
}

function objectIn(text: string): Record<string, unknown> {
  if (text.includes("\uFFFD")) throw new InputError("it is not valid UTF-8: save the file as UTF-8");
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    // The parser's own message quotes the line, which may hold a withdrawn claim.
    throw new InputError("it is not valid JSON: write each memory as one object on one line");
  }
  if (!isPlainObject(value)) throw new InputError("it is not a JSON object: write each memory on a line of its own");
  checkDepth(value);
  return value;
}

function exportedMemory(value: Record<string, unknown>, snapshots: ImportFile["snapshots"]): Memory {
  const { status } = validate(EXPORTED, value);
  validate(MEMORY_RECORD, value);
  const memory = omit(value, ["format", "status", "snapshots"]) as unknown as Memory;
  if (memory.origin === "recorded") {
    if (!/^urn:li:document:vigil-memory-[\da-f]{32}$/.test(memory.urn))
      throw new InputError("urn: is not one that Vigil gives to a recorded memory");
    validate(CLAIM.pick({ text: true }), { text: memory.text });
  }
  if (status !== memoryStatus(memory))
    throw new InputError(`status: is ${status}, but its findings make it ${memoryStatus(memory)}`);
  if (Object.keys(memory.baseline).length === 0 && status !== "EXPIRED")
    throw new InputError("baseline: is empty, so nothing shows what the memory was true of");
  for (const [fingerprint, snapshot] of Object.entries(value.snapshots ?? {})) {
    if (digest(snapshot) !== fingerprint) throw new InputError(`snapshots: ${fingerprint} has been altered`);
    snapshots.set(fingerprint, snapshot as Snapshot);
  }
  return memory;
}

export function parseImport(text: string): ImportFile {
  const file: ImportFile = { exported: [], claims: [], snapshots: new Map() };
  const seen = new Map<string, { line: number; content: string }>();
  for (const [index, written] of text.split(/\r\n?|\n/).entries()) {
    const line = index + 1;
    if (written.trim() === "") continue;
    try {
      const value = objectIn(written.trim());
      if (!("format" in value)) {
        file.claims.push({ line, input: validate(CLAIM, value) });
        continue;
      }
      const memory = exportedMemory(value, file.snapshots);
      const [earlier, content] = [seen.get(memory.urn), digest(memory)];
      if (earlier && earlier.content !== content)
        throw new InputError(`line ${earlier.line} has another version of ${memory.urn}`);
      if (!earlier) file.exported.push({ line, memory });
      seen.set(memory.urn, { line, content });
    } catch (error) {
      throw atLine(line, error);
    }
  }
  return file;
}
