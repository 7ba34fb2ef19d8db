import { InputError } from "../base/errors.ts";
import type { RunContext } from "../jobs/handler.ts";
import { type Channel, channelsOf, post } from "./channels.ts";
import * as deliveries from "./deliveries.ts";
import { compose } from "./message.ts";
import { NOTIFY } from "./notices.ts";
import { ownersOf } from "./owners.ts";
import { nextStep } from "./pacing.ts";

/** Resolves to how long the channel asked us to wait, or to undefined once it has the message. */
async function send(context: RunContext, channel: Channel, id: string): Promise<number | undefined> {
  const { ledger, config, log, dryRun, signal } = context;
  const groups = await deliveries.groupsIn(ledger, id);
  if (groups.length === 0) return undefined;
  const message = compose(id, groups, await ownersOf(context, groups), config.datahub.frontend_url);
  const waitMs = dryRun ? undefined : await post(channel, message, config.proxy, signal);
  if (waitMs === undefined) {
    log.info({ channel: channel.name, id, title: message.title }, dryRun ? "would notify" : "notified");
  } else await deliveries.pauseChannel(ledger, channel.name, waitMs);
  return waitMs;
}

/** Sends what a lane has ready. Resolves to when it should look again, if it has anything left. */
async function advance(context: RunContext, channel: Channel, lane: string): Promise<number | undefined> {
  const { ledger, deadLetters, log } = context;
  for (;;) {
    const id = await deliveries.unsentMessage(ledger, lane);
    if (!id) {
      const waiting = await deliveries.waitingCauses(ledger, lane);
      if (waiting.length === 0) return undefined;
      const step = nextStep(waiting, await deliveries.sentAges(ledger, lane));
      if ("waitMs" in step) return step.waitMs;
      await deliveries.openMessage(ledger, lane, step.send);
      continue;
    }
    try {
      const waitMs = await send(context, channel, id);
      if (waitMs !== undefined) return waitMs;
    } catch (err) {
      if (!(err instanceof InputError)) throw err;
      // A message that was refused steps aside, so that the next is still tried.
      log.error({ err, channel: channel.name, id }, "notification became a dead letter");
      await deadLetters.add(ledger, [{ handler: NOTIFY, key: `${channel.name}:${id}`, cause: err.message }]);
    }
    await deliveries.closeMessage(ledger, id);
  }
}

/** A key names a channel, and then one of its lanes or a message that it once refused. */
export async function deliver(context: RunContext, key: string): Promise<void> {
  const { ledger, work, config } = context;
  const [name, rest = ""] = key.split(":");
  const channel = channelsOf(config.notifications).find((each) => each.name === name);
  if (!channel) throw new InputError(`notifications.${name} is no longer configured`);
  const delayMs =
    (await deliveries.pauseLeft(ledger, channel.name)) ||
    (await (rest.startsWith("msg_") ? send(context, channel, rest) : advance(context, channel, key)));
  if (delayMs !== undefined) await work.runLater(ledger, NOTIFY, [key], delayMs);
}
