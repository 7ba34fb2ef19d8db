import { uniq } from "es-toolkit";
import pMap from "p-map";
import type { DeadLetterView } from "../api/daemon.ts";
import { clip } from "../base/text.ts";
import { daemonUrl } from "../config/daemon-url.ts";
import { isUrn, nameOf } from "../datahub/urn.ts";
import { QUEUES } from "../incidents/services.ts";
import { loadInvestigation } from "../incidents/store.ts";
import type { DeadLetter } from "../jobs/dead-letters.ts";
import { compose } from "../notify/message.ts";
import { topicOf } from "../notify/model.ts";
import { NOTIFY } from "../notify/notices.ts";
import { groupsIn } from "../notify/store.ts";
import type { Context } from "./context.ts";

// Says what each dead letter is about. The ledger keeps only a handler's key, or the first bytes of a record.

type About = Pick<DeadLetterView, "title"> & Partial<Pick<DeadLetterView, "details" | "entities">>;

const MAX_DETAILS = 5;
const MAX_ENTITIES = 10;
const MAX_VALUE_LENGTH = 200;

/** Null for bytes that are not text. A sample may end in the middle of a character. */
function textOf(sample: string | null): string | null {
  const text = Buffer.from(sample ?? "", "base64")
    .toString()
    .replace(/\ufffd$/, "");
  return text === "" || /\ufffd|[^\P{Cc}\t\n\r]/u.test(text) ? null : text;
}

/** A string field as it was written. A sample is cut short or malformed, so it cannot be parsed as JSON. */
function fieldIn(text: string, name: string): string | undefined {
  const value = new RegExp(String.raw`"${name}"\s*:\s*"((?:[^"\\\p{Cc}]|\\.)+)"`, "u").exec(text)?.[1];
  return value && clip(value, MAX_VALUE_LENGTH);
}

function aboutRecord(origin: string | null, text: string): About {
  if (origin?.startsWith("alerts[")) {
    const [name, since] = [fieldIn(text, "alertname"), fieldIn(text, "startsAt")];
    return { title: `${name ? `Alert ${name}` : "An alert without a name"}${since ? `, started ${since}` : ""}` };
  }
  const [metric, model] = [fieldIn(text, "metric"), fieldIn(text, "modelUrn")];
  return { title: metric ? `A point of ${metric}${model ? ` for ${nameOf(model)}` : ""}` : "Unreadable record" };
}

/** `key` is a channel followed by a message's id, or by a topic. */
async function aboutMessage({ ledger, config }: Context, key: string): Promise<About> {
  const [channel, id = ""] = key.split(":");
  const groups = await groupsIn(ledger, id);
  if (groups.length === 0) return { title: `Messages to ${channel}` };
  const { title } = compose(id, groups, [], { datahub: config.datahub.frontend_url, vigil: daemonUrl(config.http) });
  const concerned = groups.flatMap((group) => [group.entity, ...(topicOf(group) === "models" ? group.subjects : [])]);
  return {
    title: `Message to ${channel}: ${title}`,
    details: uniq(groups.map(({ reason }) => reason)).slice(0, MAX_DETAILS),
    entities: uniq(concerned).slice(0, MAX_ENTITIES),
  };
}

async function aboutWork(context: Context, handler: string, key: string | null): Promise<About> {
  if (key === null) return { title: `An event that ${handler} could not take` };
  if (handler === NOTIFY) return aboutMessage(context, key);
  const urn = handler === QUEUES.diagnose ? (await loadInvestigation(context.ledger, key))?.subjectUrn : key;
  return urn && isUrn(urn) ? { title: `${handler} for ${nameOf(urn)}`, entities: [urn] } : { title: handler };
}

export function describeLetters(context: Context, letters: DeadLetter[]): Promise<DeadLetterView[]> {
  const describe = async (letter: DeadLetter): Promise<DeadLetterView> => {
    const { handler, key, origin, sample } = letter;
    const sampleText = textOf(sample);
    const about = handler === null ? aboutRecord(origin, sampleText ?? "") : await aboutWork(context, handler, key);
    return { ...letter, sampleText, details: [], entities: [], ...about };
  };
  return pMap(letters, describe, { concurrency: 4 });
}
