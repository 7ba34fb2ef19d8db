import { clamp } from "es-toolkit";
import { Webhook } from "standardwebhooks";
import { request } from "undici";
import { InputError, UnavailableError } from "../base/errors.ts";
import { openDispatcher } from "../base/network.ts";
import type { NotificationSettings } from "../config/notifications.ts";
import type { Config } from "../config/schema.ts";
import type { Message } from "./message.ts";
import { slackPayload } from "./slack.ts";

const TIMEOUT_MS = 15_000;
const LONGEST_PAUSE_MS = 3_600_000;

export interface Channel {
  name: keyof NotificationSettings;
  /** A secret: it appears in no log, error or ledger row. */
  url: string;
  encode(message: Message): { body: string; headers?: Record<string, string> };
}

function signed(secret: string, { id, type, timestamp, ...data }: Message): ReturnType<Channel["encode"]> {
  const body = JSON.stringify({ type, timestamp, data });
  const now = new Date();
  const headers = {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, now, body),
  };
  return { body, headers };
}

export function channelsOf({ slack, webhook }: NotificationSettings): Channel[] {
  const channels: (Channel | undefined)[] = [
    slack && { name: "slack", url: slack.url, encode: (message) => ({ body: JSON.stringify(slackPayload(message)) }) },
    webhook && { name: "webhook", url: webhook.url, encode: (message) => signed(webhook.secret, message) },
  ];
  return channels.filter((channel) => channel !== undefined);
}

function retryAfterMs(header: string): number | undefined {
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(ms) ? undefined : clamp(ms, 1000, LONGEST_PAUSE_MS);
}

/**
 * Makes one attempt, and resolves to the Retry-After if there is one. A refusal is an InputError. Errors carry a status
 * or a code only, since both a client's messages and a server's error pages can quote the address.
 */
export async function post(
  channel: Channel,
  message: Message,
  proxy: Config["proxy"],
  signal: AbortSignal,
): Promise<number | undefined> {
  const { body, headers } = channel.encode(message);
  const dispatcher = openDispatcher(proxy);
  const answer = await request(channel.url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    headersTimeout: TIMEOUT_MS,
    body,
    dispatcher,
    signal,
  })
    .catch((error: NodeJS.ErrnoException) => {
      throw new UnavailableError(`cannot reach notifications.${channel.name}.url (${error.code ?? error.name})`);
    })
    .then((given) => {
      given.body.on("error", () => {});
      return given;
    })
    .finally(() => dispatcher.destroy());
  const status = answer.statusCode;
  if (status < 300) return undefined;
  const cause = `notifications.${channel.name}.url answered ${status}`;
  if (status < 500 && status !== 408 && status !== 429) throw new InputError(`${cause}: check its address and secret`);
  const waitMs = retryAfterMs(String(answer.headers["retry-after"] ?? ""));
  if (waitMs === undefined) throw new UnavailableError(cause);
  return waitMs;
}
