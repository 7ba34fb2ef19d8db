import { createHash } from "node:crypto";
import { onTestFinished } from "vitest";
import { createLogger } from "../../../src/base/log.ts";
import { parseConfig } from "../../../src/config/load.ts";
import { createContext } from "../../../src/daemon/context.ts";
import { SemanticSearch } from "../../../src/memory/recall/embedding/semantic-search.ts";
import { receiver } from "../../support/receiver.ts";

export const KEY = "sk-secret-key";

const SYNONYMS = { levy: "tax", duty: "tax", pennies: "cents", reimbursement: "refund", slow: "late" };

/** A bag of words that knows a few synonyms. Like those of many real models, its vectors all point much the same way. */
function embed(model, text) {
  const vector = Array(512).fill(0);
  const words = text.toLowerCase().match(/\p{L}{3,}/gu) ?? [];
  const add = (word, weight) => {
    const bytes = createHash("shake256", { outputLength: vector.length }).update(`${model} ${word}`).digest();
    for (const [at, byte] of bytes.entries()) vector[at] += (byte - 127.5) * weight;
  };
  for (const word of words) add(SYNONYMS[word] ?? word, words.length ** -0.5);
  add("", 2);
  return vector;
}

/** An OpenAI-compatible endpoint. While `fault` is set and gives an answer, that is sent instead. */
export async function endpoint() {
  const server = await receiver(async ({ body }) => {
    const { model, input } = JSON.parse(body);
    const data = input.map((text, index) => ({ index, embedding: embed(model, text) })).reverse();
    return (await server.fault?.(input)) ?? [200, {}, JSON.stringify({ data })];
  });
  server.settings = { provider: "openai", url: `${server.url}/v1`, model: "one", api_key: KEY, timeout: "50s" };
  return server;
}

/** A replica with a model, on another's ledger and sandbox. It runs no jobs. */
export function replica({ ledger, gms }, embeddings) {
  const config = parseConfig({ datahub: { server: gms.url }, embeddings });
  const logged = [];
  const log = createLogger("debug", { write: (line) => logged.push(line) });
  const semantic = new SemanticSearch({ config, ledger, log });
  const { context, close } = createContext({ config, ledger, log, dryRun: false }, semantic);
  onTestFinished(() => semantic.close().then(close));
  const recall = (q, more) => context.memories.recall({ q, limit: 10, ...more });
  return {
    ...context.memories,
    logged,
    recall,
    served: async (q, more) => (await recall(q, more)).memories.map(({ text }) => text),
  };
}
