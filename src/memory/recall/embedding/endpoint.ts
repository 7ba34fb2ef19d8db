import { z } from "zod";
import { UnavailableError } from "../../../base/errors.ts";
import { EndpointStatusError, openOpenAiEndpoint } from "../../../base/openai-endpoint.ts";
import type { Config } from "../../../config/schema.ts";
import { type Model, RefusedTextError } from "./model.ts";

/** llama.cpp answers 500 to a text that is longer than its batch. */
const REFUSALS = [400, 413, 422, 500];

const answerSchema = z.object({
  data: z.array(z.object({ index: z.number().optional(), embedding: z.array(z.number()).min(1) })),
});

export function openEndpoint({ embeddings: { url, model, api_key }, proxy }: Config): Model {
  const { address, post, close } = openOpenAiEndpoint("/embeddings", { url: url as string, api_key }, proxy);
  return {
    identity: { address, model },
    description: `${model} at ${address}`,
    latinOnly: false,
    async embed(input, signal) {
      const answer = await post({ model, input }, signal).catch((error: unknown) => {
        const isRefusal = error instanceof EndpointStatusError && REFUSALS.includes(error.status);
        throw isRefusal ? new RefusedTextError(error.message) : error;
      });
      const { data } = answerSchema.safeParse(answer).data ?? {};
      if (data?.length !== input.length)
        throw new UnavailableError(`${address} did not answer with one embedding for each text`);
      return data
        .sort((a, b) => (a.index ?? 0) - (b.index ?? 0))
        .map(({ embedding }) => ({ vector: Float32Array.from(embedding) }));
    },
    close,
  };
}
