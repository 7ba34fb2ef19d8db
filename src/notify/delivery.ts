import { InputError } from "../base/errors.ts";
import { daemonUrl } from "../config/daemon-url.ts";
import type { DataHub } from "../datahub/client.ts";
import type { JobContext, WithSignal } from "../jobs/handler.ts";
import { type Channel, channelsOf, post } from "./channels.ts";
import { recordAttempt } from "./health.ts";
import { compose } from "./message.ts";
import type { Subjects, Topic } from "./model.ts";
import { NOTIFY } from "./notices.ts";
import { ownersOf } from "./owners.ts";
import { nextStep } from "./pacing.ts";
import * as store from "./store.ts";

type DeliveryContext = WithSignal<JobContext & { datahub: DataHub; dryRun: boolean }>;

/** Resolves to how long the channel asked us to wait, or to undefined once it has the message. */
async function send(
  context: DeliveryContext,
  channel: Channel,
  id: string,
  subjects: Subjects,
): Promise<number | undefined> {
  const { ledger, config, log, dryRun, signal } = context;
  const groups = await store.groupsIn(ledger, id);
  if (groups.length === 0) return undefined;
  const sites = { datahub: config.datahub.frontend_url, vigil: daemonUrl(config.http) };
  const message = compose(id, groups, await ownersOf(context, groups, subjects), sites);
  const waitMs = dryRun
    ? undefined
    : await recordAttempt(ledger, channel.name, post(channel, message, config.proxy, signal));
  if (waitMs === undefined) {
    log.info({ channel: channel.name, id, title: message.title }, dryRun ? "would notify" : "notified");
  } else await store.pauseChannel(ledger, channel.name, waitMs);
  return waitMs;
}

/** Sends what a lane has ready. Resolves to when it should look again, if it has anything left. */
async function sendReady(
  context: DeliveryContext,
  channel: Channel,
  topic: Topic,
  subjects: Subjects,
): Promise<number | undefined> {
  const { ledger, deadLetters, log } = context;
  const lane = `${channel.name}:${topic}`;
  for (;;) {
    const id = await store.unsentMessage(ledger, lane);
    if (!id) {
      const waiting = await store.waitingCauses(ledger, lane, subjects.stagedBy[topic]);
      if (waiting.length === 0) return undefined;
      const step = nextStep(waiting, await store.sentAges(ledger, lane));
      if ("waitMs" in step) return step.waitMs;
      await store.openMessage(ledger, lane, step.send);
      continue;
    }
    try {
      const waitMs = await send(context, channel, id, subjects);
      if (waitMs !== undefined) return waitMs;
    } catch (err) {
      if (!(err instanceof InputError)) throw err;
      // A refused message is closed, so that the next one is still tried.
      log.error({ err, channel: channel.name, id }, "notification became a dead letter");
      await deadLetters.add(ledger, [{ handler: NOTIFY, key: `${channel.name}:${id}`, cause: err.message }]);
    }
    await store.closeMessage(ledger, id);
  }
}

/** A key is `channel:topic` for a lane, or `channel:message id` for a refused message that someone has retried. */
export async function deliver(context: DeliveryContext, key: string, subjects: Subjects): Promise<void> {
  const { ledger, work, config } = context;
  const [name, rest = ""] = key.split(":");
  const channel = channelsOf(config.notifications).find((each) => each.name === name);
  if (!channel) throw new InputError(`notifications.${name} is no longer configured`);
  const delayMs =
    (await store.pauseLeft(ledger, channel.name)) ||
    (await (rest.startsWith("msg_")
      ? send(context, channel, rest, subjects)
      : sendReady(context, channel, rest as Topic, subjects)));
  if (delayMs !== undefined) await work.runLater(ledger, NOTIFY, [key], delayMs);
}
