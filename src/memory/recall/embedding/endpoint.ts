import { request } from "undici";
import { z } from "zod";
import { UnavailableError } from "../../../base/errors.ts";
import { openDispatcher } from "../../../base/network.ts";
import type { Config } from "../../../config/schema.ts";
import { type Model, RefusedTextError } from "./model.ts";

const REFUSALS = [400, 413, 422];

const answerSchema = z.object({
  data: z.array(z.object({ index: z.number().optional(), embedding: z.array(z.number()).min(1) })),
});

/** An endpoint's answers may quote the key or a memory, so no error repeats any part of one. */
export function openEndpoint({ embeddings: { url: base, model, api_key }, proxy }: Config): Model {
  const url = new URL(base as string);
  url.pathname = url.pathname.replace(/(\/embeddings)?\/*$/, "/embeddings");
  const address = url.origin + url.pathname;
  const dispatcher = openDispatcher(proxy);
  const headers = { "content-type": "application/json", ...(api_key && { authorization: `Bearer ${api_key}` }) };
  return {
    identity: { address, model },
    description: `${model} at ${address}`,
    latinOnly: false,
    async embed(input, signal) {
      const sent = JSON.stringify({ model, input });
      const { statusCode, body } = await request(url, { method: "POST", headers, body: sent, dispatcher, signal });
      if (statusCode !== 200) {
        await body.dump();
        throw new (REFUSALS.includes(statusCode) ? RefusedTextError : UnavailableError)(
          `${address} answered ${statusCode}`,
        );
      }
      const { data } = answerSchema.safeParse(await body.json().catch(() => signal.throwIfAborted())).data ?? {};
      if (data?.length !== input.length)
        throw new UnavailableError(`${address} did not answer with one embedding for each text`);
      return data
        .sort((a, b) => (a.index ?? 0) - (b.index ?? 0))
        .map(({ embedding }) => ({ vector: Float32Array.from(embedding) }));
    },
    close: () => dispatcher.destroy(),
  };
}
