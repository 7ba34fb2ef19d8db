import { setTimeout as sleep } from "node:timers/promises";
import type { Call } from "../api/endpoints.ts";
import type { Config } from "../config/schema.ts";
import type { Diagnosis } from "../diagnosis/diagnosis.ts";
import type { Explanation } from "../explanations/explanation.ts";
import { printable } from "./print.ts";

const POLL_MS = 250;
const WAIT_MS = 120_000;

/** Gives a diagnosis's explanation, or null if explanations are off. */
type Explain = () => Promise<Explanation | null>;

export function askingEndpoint({ explanations, proxy }: Config, diagnosis: Diagnosis): Explain {
  return async () => {
    if (!explanations) return null;
    const [{ askForExplanation }, { evidenceOf }] = await Promise.all([
      import("../explanations/ask.ts"),
      import("../explanations/evidence.ts"),
    ]);
    return askForExplanation(explanations, proxy, evidenceOf(diagnosis));
  };
}

export function waitingForDaemon(call: Call, id: string): Explain {
  return async () => {
    for (const deadline = Date.now() + WAIT_MS; ; await sleep(POLL_MS)) {
      const { explanation } = await call("explainDiagnosis", { id });
      if (explanation?.state !== "pending" || Date.now() > deadline) return explanation;
    }
  };
}

function renderExplanation({ model, text, reason }: Explanation): string {
  if (text === null) return `No model-written explanation: ${reason ?? "it is still being written"}.`;
  return `Model-written explanation, by ${model}. It is not part of the verdict, and may be wrong:\n  ${text}`;
}

/** Prints a verdict at once, and then its explanation. JSON is one document, so it waits for one only with `--explain`. */
export async function printExplained(
  flags: { json?: boolean; explain?: boolean },
  diagnosis: object,
  readable: () => string,
  explain: Explain,
): Promise<void> {
  if (flags.json) {
    console.log(JSON.stringify(flags.explain ? { ...diagnosis, explanation: await explain() } : diagnosis, null, 2));
    return;
  }
  console.log(printable(readable()));
  const explanation = flags.explain === false ? null : await explain();
  if (explanation) console.log(`\n${printable(renderExplanation(explanation))}`);
  else if (flags.explain) console.error("vigil: for an explanation, set explanations.url and explanations.model");
}
