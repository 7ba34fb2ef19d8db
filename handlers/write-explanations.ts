import { NotFoundError } from "../src/base/errors.ts";
import { MAX_EXPLANATION_TIMEOUT_MS } from "../src/config/explanations.ts";
import { writeExplanation } from "../src/explanations/service.ts";
import { QUEUES } from "../src/incidents/services.ts";
import { defineHandler } from "./context.ts";

/** Has a language model put a saved diagnosis into prose. */
export default defineHandler({
  name: QUEUES.explain,
  on: { request: true },
  async run([id], context) {
    try {
      await writeExplanation(context, await context.incidents.explainDiagnosis({ id: id as string }), context.signal);
    } catch (error) {
      // The diagnosis may have been pruned while this waited.
      if (!(error instanceof NotFoundError)) throw error;
    }
  },
  // A local server answers one request at a time, so a second would spend its timeout waiting.
  concurrency: 1,
  timeoutMs: MAX_EXPLANATION_TIMEOUT_MS + 60_000,
});
