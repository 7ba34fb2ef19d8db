import type { Api } from "../api/endpoints.ts";
import type { Context } from "./context.ts";
import type { Status } from "./status.ts";

/** What each of the server's operations calls. */
export function operationsOf({ memories, incidents, deadLetters }: Context, status: () => Promise<Status>): Api {
  return {
    ...memories,
    ...incidents,
    status,
    deadLetters: async ({ limit, offset }) => ({
      total: await deadLetters.count(),
      deadLetters: await deadLetters.list(limit, offset),
    }),
    retryDeadLetter: ({ id }) => deadLetters.retry(id).then(() => ({ id })),
    dismissDeadLetter: ({ id }) => deadLetters.dismiss(id).then(() => ({ id })),
  };
}
