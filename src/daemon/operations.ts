import type { Api } from "../api/endpoints.ts";
import { readExplanation } from "../explanations/service.ts";
import { createImpact } from "../impact/impact.ts";
import type { Context } from "./context.ts";
import { describeLetters } from "./dead-letter-views.ts";
import type { Status } from "./status.ts";

/** What each of the server's operations calls. */
export function operationsOf(context: Context, status: (check: boolean) => Promise<Status>): Api {
  const { memories, incidents, deadLetters } = context;
  return {
    ...memories,
    ...incidents,
    async explainDiagnosis(input) {
      const diagnosis = await incidents.explainDiagnosis(input);
      return { ...diagnosis, explanation: await readExplanation(context, diagnosis) };
    },
    impact: createImpact(context),
    status: ({ check }) => status(check),
    deadLetters: async ({ limit, offset }) => ({
      total: await deadLetters.count(),
      deadLetters: await describeLetters(context, await deadLetters.list(limit, offset)),
    }),
    retryDeadLetter: ({ id }) => deadLetters.retry(id).then(() => ({ id })),
    dismissDeadLetter: ({ id }) => deadLetters.dismiss(id).then(() => ({ id })),
  };
}
