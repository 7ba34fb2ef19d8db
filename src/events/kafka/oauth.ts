import type { OauthbearerProviderResponse } from "kafkajs";
import { request } from "undici";
import { z } from "zod";
import { messageOf } from "../../base/errors.ts";
import { openDispatcher } from "../../base/network.ts";
import type { KafkaSettings } from "../../config/kafka.ts";
import type { Config } from "../../config/schema.ts";

type Sasl = NonNullable<KafkaSettings["sasl"]>;

export interface Token {
  value: string;
  expiresAt: number;
}

const TIMEOUT_MS = 8000;

const tokenSchema = z.object({ access_token: z.string(), expires_in: z.coerce.number().catch(60) });

/** The client-credentials flow. */
export async function requestToken(sasl: Sasl, proxy: Config["proxy"]): Promise<Token> {
  const dispatcher = openDispatcher(proxy);
  const client = [sasl.client_id, sasl.client_secret].map((part = "") => encodeURIComponent(part)).join(":");
  try {
    const { statusCode, body } = await request(sasl.token_url ?? "", {
      method: "POST",
      dispatcher,
      signal: AbortSignal.timeout(TIMEOUT_MS),
      headers: { authorization: `Basic ${btoa(client)}`, "content-type": "application/x-www-form-urlencoded" },
      body: String(new URLSearchParams({ grant_type: "client_credentials", ...(sasl.scope && { scope: sasl.scope }) })),
    });
    // A parser's error would quote the body, which may hold a token.
    const token = tokenSchema.safeParse(await body.json().catch(() => undefined)).data;
    if (!token) throw new Error(`it answered ${statusCode}`);
    return { value: token.access_token, expiresAt: Date.now() + token.expires_in * 1000 };
  } catch (error) {
    const failure = new Error(`no token from kafka.sasl.token_url: ${messageOf(error)}`);
    // With Kafka's own code for a refused login, it is explained in the same way.
    throw Object.assign(failure, { type: "SASL_AUTHENTICATION_FAILED" });
  } finally {
    await dispatcher.destroy();
  }
}

/** Connections share a token for the first half of its life. */
export function tokenProvider(sasl: Sasl, newToken: () => Promise<Token>): () => Promise<OauthbearerProviderResponse> {
  const extensions = Object.fromEntries(sasl.extensions.map((pair) => pair.split(/=(.*)/s, 2)));
  let held = { value: "", renewAt: 0 };
  return async () => {
    if (Date.now() >= held.renewAt) {
      const { value, expiresAt } = await newToken();
      held = { value, renewAt: (Date.now() + expiresAt) / 2 };
    }
    return { value: held.value, extensions };
  };
}
