import { clip, figure } from "../base/text.ts";
import type { Cause, Link, Message } from "./message.ts";
import { topicOf } from "./model.ts";
import type { Owner } from "./owners.ts";

/** Slack refuses a section that is longer. */
const SECTION_LENGTH = 3000;
const CAUSES_SHOWN = 10;
const OWNERS_SHOWN = 15;
const SUBJECTS_SHOWN = 3;
const MEMBER_ID = /^@?([UW][A-Z0-9]{8,20})$/;

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
const escaped = (text: string): string => text.replace(/[&<>]/g, (mark) => ENTITIES[mark] as string);

/** Stops catalog text from alerting a channel or becoming a link. A word joiner breaks what Slack would recognise. */
function sanitize(text: string, length: number): string {
  const line = text.replace(/[\s\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu, " ");
  return escaped(clip(line, length)).replace(/@(?=channel|here|everyone|all\b)|:(?=\/\/)|www(?=\.)/gi, "$&\u2060");
}

/** Joins as many whole parts as fit, since cutting one could leave half a link or entity. */
function joinWhatFits(parts: string[], separator: string): string {
  const text = parts.join(separator);
  return text.length > SECTION_LENGTH ? joinWhatFits(parts.slice(0, -1), separator) : text;
}

function plainSection(parts: string[], separator = "\n"): object[] {
  const text = joinWhatFits(parts, separator);
  return text.trim() ? [{ type: "section", text: { type: "plain_text", text, emoji: false } }] : [];
}

/** For Vigil's own markup. `verbatim` stops Slack from finding more links and mentions in it. */
function mrkdwnSection(parts: string[]): object[] {
  const text = joinWhatFits(parts, "  ·  ");
  return text ? [{ type: "section", text: { type: "mrkdwn", text, verbatim: true } }] : [];
}

const anchor = ({ url }: Pick<Link, "url">, label: string): string =>
  `<${escaped(url)}|${sanitize(label.replaceAll("|", " "), 80)}>`;
const more = (count: number): string[] => (count > 0 ? [`and ${count.toLocaleString("en")} more`] : []);

/** A value just past its limit gets the digits that it needs to differ from it. */
function figuresOf(value: number, limit: number): [number, number] {
  return figure(value) === figure(limit) ? [value, limit] : [figure(value), figure(limit)];
}

function readingOf({ metric }: Cause): string[] {
  if (!metric) return [];
  const { model, name, value, limit, side } = metric;
  if (value === null) return [`The alert ${name} fired for ${model.name}.`];
  if (limit === null) return [`The alert ${name} fired for ${model.name}, at ${figure(value)}.`];
  const [shown, allowed] = figuresOf(value, limit);
  return [`${name} of ${model.name} was ${shown}, ${side} its limit of ${allowed}.`];
}

function detail(cause: Cause): object[] {
  const { entity, subjects, reasons, event, diagnosis } = cause;
  const shown = subjects.filter(({ urn }) => urn !== entity.urn).slice(0, SUBJECTS_SHOWN);
  const links = shown.map((link, at) =>
    anchor(link, topicOf({ event }) === "memories" ? `Memory ${at + 1}` : link.name),
  );
  return [
    ...plainSection([...readingOf(cause), ...reasons].map((line) => sanitize(line, 590))),
    ...mrkdwnSection([
      ...(diagnosis ? [anchor(diagnosis, "Diagnosis")] : []),
      anchor(entity, `${entity.name} in DataHub`),
      ...links,
    ]),
  ];
}

function summary({ causes, causeCount }: Message): object[] {
  const shown = causes.slice(0, CAUSES_SHOWN);
  return [
    ...plainSection(
      shown.map((cause) => `• ${sanitize([`${cause.title}.`, ...readingOf(cause), cause.reasons[0]].join(" "), 250)}`),
    ),
    ...plainSection(more(causeCount - shown.length)),
    ...mrkdwnSection(
      shown.map(({ entity, diagnosis }) =>
        diagnosis ? anchor(diagnosis, `Diagnosis: ${entity.name}`) : anchor(entity, entity.name),
      ),
    ),
  ];
}

function addressees(owners: Owner[]): object[] {
  const shown = owners.slice(0, OWNERS_SHOWN);
  const memberId = ({ slack }: Owner): string | undefined => MEMBER_ID.exec(slack ?? "")?.[1];
  const names = shown.map((owner) =>
    sanitize(owner.slack && !memberId(owner) ? `${owner.name} (${owner.slack})` : owner.name, 100),
  );
  const [first = "none in DataHub", ...others] = names;
  return [
    ...plainSection([`Owners: ${first}`, ...others, ...more(owners.length - shown.length)], ", "),
    ...mrkdwnSection(shown.flatMap((owner) => (memberId(owner) ? `<@${memberId(owner)}>` : []))),
  ];
}

export function slackPayload(message: Message): object {
  const [only] = message.causeCount === 1 ? message.causes : [];
  const title = sanitize(message.title, 300);
  return {
    text: title,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [...plainSection([title]), ...(only ? detail(only) : summary(message)), ...addressees(message.owners)],
  };
}
