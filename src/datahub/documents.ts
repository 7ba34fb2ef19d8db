import { uniq } from "es-toolkit";
import type { DocumentInfo } from "./aspects.ts";
import type { Wording } from "./intent.ts";
import { entityOf, entityTypeOf } from "./urn.ts";

/** Any other type among a document's related assets, such as a column, makes GMS reject the whole write. */
const RELATABLE = new Set(
  "dataset container dataJob dataFlow dashboard chart application dataProduct domain glossaryTerm glossaryNode tag structuredProperty mlModel mlModelGroup mlFeature mlFeatureTable mlPrimaryKey".split(
    " ",
  ),
);

/** DataHub indexes a document's text as one keyword, which holds 32,766 bytes. */
export const MAX_TEXT_BYTES = 32_000;

export interface NewDocument extends Wording {
  subtype: string;
  actor: string;
  time: number;
  /** Entities and columns that it is about, and other documents. */
  related: string[];
  searchable: boolean;
}

export function documentAspects({
  title,
  text,
  subtype,
  actor,
  time,
  related,
  searchable,
}: NewDocument): Record<string, object> {
  const entities = uniq(related.map(entityOf));
  const documentInfo: DocumentInfo = {
    title,
    contents: { text },
    status: { state: "PUBLISHED" },
    source: { sourceType: "NATIVE" },
    customProperties: {},
    created: { time, actor },
    lastModified: { time, actor },
    relatedAssets: entities.filter((urn) => RELATABLE.has(entityTypeOf(urn))).map((asset) => ({ asset })),
    relatedDocuments: entities.filter((urn) => entityTypeOf(urn) === "document").map((document) => ({ document })),
  };
  // Before 1.6, a document without settings is missing from document search.
  return { documentInfo, documentSettings: { showInGlobalContext: searchable }, subTypes: { typeNames: [subtype] } };
}

/** Makes catalog text inert in Markdown. An underscore inside a word is already plain, and stays searchable. */
export function escapeMarkdown(text: string): string {
  return text
    .replace(/\s+/g, " ")
    .replace(/[\\`*[\]<>|~&]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|^[#+-]|(?<=https?):(?=\/\/)|(?<=www)\./gu, "\\$&");
}
