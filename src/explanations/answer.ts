import type { Evidence } from "./evidence.ts";
import { type Explanation, unwritten, written } from "./explanation.ts";
import { type Citation, unsupportedCitations } from "./grounding.ts";

const MAX_CHARACTERS = 1500;

const CITED: Record<Citation["kind"], string> = {
  name: "a table or column",
  date: "a date or time",
  number: "a number",
};

/** What a model answered. */
export interface Completion {
  content: string;
  /** It stopped for a limit or a filter, and not because it had finished. */
  isCutShort: boolean;
}

/**
 * One paragraph of visible characters, so that what is checked is what the reader sees. Some servers leave a
 * reasoning model's thoughts in front of its answer.
 */
function plainTextOf(content: string): string {
  return content
    .replace(/^.*<\/think>/s, "")
    .replace(/[\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]/gu, "")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
}

function objectionTo(text: string, evidence: Evidence): string | undefined {
  if (text === "") return "was empty";
  if (text.length > MAX_CHARACTERS) return `was longer than ${MAX_CHARACTERS} characters`;
  if (/\{ ?"/.test(text)) return "was JSON, and not prose";
  // A link that someone put in the catalog is in the evidence, and must still not be passed on as advice.
  if (/:\/\/|\bwww\./i.test(text)) return "had a link";
  const [citation] = unsupportedCitations(text, evidence);
  return citation && `cited ${CITED[citation.kind]} that is not in the evidence`;
}

/** Accepts a model's answer whole, or drops it whole. The reason quotes none of it, because it is logged and shown. */
export function judgeAnswer(model: string, { content, isCutShort }: Completion, evidence: Evidence): Explanation {
  const text = plainTextOf(content);
  const objection = isCutShort ? "was cut short" : objectionTo(text, evidence);
  return objection ? unwritten(model, "dropped", `the model's answer ${objection}`) : written(model, text);
}
