import { AUDIT_PREFIX } from "../src/memory/audits.ts";
import { DOCUMENT_ASPECTS } from "../src/memory/documents.ts";
import { QUEUES } from "../src/memory/model.ts";
import { defineHandler } from "./context.ts";

/** A document changed: it may be a memory that was edited, republished or deleted, or one to adopt. */
export default defineHandler({
  name: QUEUES.documents,
  on: { change: { entityTypes: ["document"], aspects: DOCUMENT_ASPECTS } },
  keys: (changes) => changes.map(({ urn }) => urn).filter((urn) => !urn.startsWith(AUDIT_PREFIX)),
  run: (documents, { memories }) => memories.followDocuments(documents),
  batch: 200,
  concurrency: 1,
  timeoutMs: 600_000,
});
