import { digest } from "../base/digest.ts";
import { QUEUES } from "../incidents/services.ts";
import type { Services } from "../services.ts";
import { askForExplanation } from "./ask.ts";
import { type Evidence, type Explainable, evidenceOf } from "./evidence.ts";
import { type Explanation, unwritten } from "./explanation.ts";
import { loadExplanation, saveExplanation } from "./store.ts";

// Explanations of saved diagnoses. They are written by a handler of their own after the verdict has committed, and
// neither `diagnosis` nor `incidents` may import this folder, so no verdict can depend on one.

type SavedDiagnosis = Explainable & { id: string };

/** An explanation is kept under this digest, so it is never shown beside evidence that it was not checked against. */
const questionOf = (model: string, evidence: Evidence): string => digest([model, evidence]);

/**
 * A diagnosis's explanation as it stands, or null if explanations are off. One that is missing or has failed is queued.
 * So an endpoint that is down is asked again only while someone is reading, and never builds up a backlog.
 */
export async function readExplanation(
  { config, ledger, work }: Services,
  diagnosis: SavedDiagnosis,
): Promise<Explanation | null> {
  if (!config.explanations) return null;
  const { model } = config.explanations;
  const stored = await loadExplanation(ledger, diagnosis.id, questionOf(model, evidenceOf(diagnosis)));
  if (stored && !stored.mayRetry) return stored.explanation;
  await work.mark(ledger, QUEUES.explain, [diagnosis.id]);
  return unwritten(model, "pending", null);
}

/** Asks the model, unless it has already been asked about this evidence, and saves the result. */
export async function writeExplanation(
  { config, ledger, log }: Services,
  diagnosis: SavedDiagnosis,
  signal: AbortSignal,
): Promise<void> {
  if (!config.explanations) return;
  const evidence = evidenceOf(diagnosis);
  const question = questionOf(config.explanations.model, evidence);
  const stored = await loadExplanation(ledger, diagnosis.id, question);
  if (stored && !stored.mayRetry) return;
  const explanation = await askForExplanation(config.explanations, config.proxy, evidence, signal);
  await saveExplanation(ledger, diagnosis.id, question, explanation);
  const { state, reason } = explanation;
  if (reason) log[state === "failed" ? "warn" : "info"]({ diagnosis: diagnosis.id }, `no explanation: ${reason}`);
}
