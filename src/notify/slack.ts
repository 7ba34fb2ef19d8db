import { clip } from "../base/text.ts";
import type { Cause, Link, Message } from "./message.ts";
import { isAboutMemory } from "./notices.ts";
import type { Owner } from "./owners.ts";

/** Slack refuses a section that is longer. */
const SECTION_LENGTH = 3000;
const CAUSES_SHOWN = 10;
const OWNERS_SHOWN = 15;
const SUBJECTS_SHOWN = 3;
const MEMBER_ID = /^@?([UW][A-Z0-9]{8,20})$/;

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
const escaped = (text: string): string => text.replace(/[&<>]/g, (mark) => ENTITIES[mark] as string);

/** Catalog text that can neither alert a channel nor become a link. A word joiner breaks what Slack would recognise. */
function inert(text: string, length: number): string {
  const line = text.replace(/[\s\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu, " ");
  return escaped(clip(line, length)).replace(/@(?=channel|here|everyone|all\b)|:(?=\/\/)|www(?=\.)/gi, "$&\u2060");
}

/** As many whole parts as fit, since cutting one could leave half a link or entity. */
function joined(parts: string[], separator: string): string {
  const text = parts.join(separator);
  return text.length > SECTION_LENGTH ? joined(parts.slice(0, -1), separator) : text;
}

function plain(parts: string[], separator = "\n"): object[] {
  const text = joined(parts, separator);
  return text.trim() ? [{ type: "section", text: { type: "plain_text", text, emoji: false } }] : [];
}

/** For Vigil's own markup. `verbatim` stops Slack from finding more links and mentions in it. */
function marked(parts: string[]): object[] {
  const text = joined(parts, "  ·  ");
  return text ? [{ type: "section", text: { type: "mrkdwn", text, verbatim: true } }] : [];
}

const anchor = ({ url }: Link, label: string): string => `<${escaped(url)}|${inert(label.replaceAll("|", " "), 80)}>`;
const more = (count: number): string[] => (count > 0 ? [`and ${count.toLocaleString("en")} more`] : []);

function detail({ entity, subjects, reasons, event }: Cause): object[] {
  const shown = subjects.filter(({ urn }) => urn !== entity.urn).slice(0, SUBJECTS_SHOWN);
  const links = shown.map((link, at) => anchor(link, isAboutMemory({ event }) ? `Memory ${at + 1}` : link.name));
  return [
    ...plain(reasons.map((reason) => inert(reason, 590))),
    ...marked([anchor(entity, `${entity.name} in DataHub`), ...links]),
  ];
}

function summary({ causes, causeCount }: Message): object[] {
  const shown = causes.slice(0, CAUSES_SHOWN);
  return [
    ...plain(shown.map(({ title, reasons }) => `• ${inert(`${title}. ${reasons[0]}`, 250)}`)),
    ...plain(more(causeCount - shown.length)),
    ...marked(shown.map(({ entity }) => anchor(entity, entity.name))),
  ];
}

function addressees(owners: Owner[]): object[] {
  const shown = owners.slice(0, OWNERS_SHOWN);
  const memberId = ({ slack }: Owner): string | undefined => MEMBER_ID.exec(slack ?? "")?.[1];
  const names = shown.map((owner) =>
    inert(owner.slack && !memberId(owner) ? `${owner.name} (${owner.slack})` : owner.name, 100),
  );
  const [first = "none in DataHub", ...others] = names;
  return [
    ...plain([`Owners: ${first}`, ...others, ...more(owners.length - shown.length)], ", "),
    ...marked(shown.flatMap((owner) => (memberId(owner) ? `<@${memberId(owner)}>` : []))),
  ];
}

export function slackPayload(message: Message): object {
  const [only] = message.causeCount === 1 ? message.causes : [];
  const title = inert(message.title, 300);
  return {
    text: title,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [...plain([title]), ...(only ? detail(only) : summary(message)), ...addressees(message.owners)],
  };
}
