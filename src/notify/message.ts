import { groupBy, mapValues, sumBy, uniq } from "es-toolkit";
import { pageOf } from "../datahub/pages.ts";
import { nameOf } from "../datahub/urn.ts";
import { type Notice, type NoticeGroup, type Reading, topicOf } from "./model.ts";
import type { Owner } from "./owners.ts";

type Event = Notice["event"];
type Counts = Partial<Record<Event, number>>;

export interface Link {
  urn: string;
  name: string;
  url: string;
}

export interface Cause {
  id: string;
  /** Its most severe event. */
  event: Event;
  title: string;
  entity: Link;
  reasons: string[];
  counts: Counts;
  /** The first few of the memories or models affected. */
  subjects: Link[];
  /** For a cause that has a diagnosis, its place on Vigil's page. */
  diagnosis?: { id: string; url: string };
  /** The measurement that started that diagnosis. */
  metric?: Omit<Reading, "model"> & { model: Link };
}

/** Where people reach DataHub's UI, and Vigil's own page. */
export interface Sites {
  datahub: string;
  vigil: string;
}

/** What every channel says, each in its own form. It is built from notices alone, so it cannot quote a memory. */
export interface Message {
  id: string;
  type: Event | "summary";
  /** When its first cause was judged. */
  timestamp: string;
  title: string;
  counts: Counts;
  owners: Owner[];
  causeCount: number;
  /** The first hundred. */
  causes: Cause[];
}

const MAX_CAUSES = 100;
const MAX_OWNERS = 100;
const MAX_REASONS = 5;
const MAX_SUBJECTS = 20;

/** The most severe event comes first. */
const PHRASES: Record<Event, string> = {
  "incident.opened": "affected by a pipeline failure",
  "diagnosis.inconclusive": "regressed, cause unknown",
  "diagnosis.cleared": "regressed, pipeline sound",
  "incident.resolved": "had an upstream incident closed",
  "memory.expired": "expired",
  "memory.suspect": "turned suspect",
  "memory.recovered": "recovered",
};

const bySeverity = (counts: Counts): Event[] => (Object.keys(PHRASES) as Event[]).filter((event) => counts[event]);

function countsOf(groups: NoticeGroup[]): Counts {
  const byEvent = groupBy(groups, ({ event }) => event);
  return mapValues(byEvent, (some) => sumBy(some, ({ count }) => count));
}

function tally(counts: Counts): string {
  const phrases = bySeverity(counts).map((event) => {
    const count = counts[event] ?? 0;
    const [one, many] = topicOf({ event }) === "memories" ? ["memory", "memories"] : ["model", "models"];
    return `${count.toLocaleString("en")} ${count === 1 ? one : many} ${PHRASES[event]}`;
  });
  return phrases.join("; ");
}

function causeOf(groups: NoticeGroup[], sites: Sites): Cause {
  const link = (urn: string): Link => ({ urn, name: nameOf(urn), url: pageOf(sites.datahub, urn) });
  const counts = countsOf(groups);
  const [event] = bySeverity(counts);
  const lead = groups.find((group) => group.event === event) as NoticeGroup;
  const { id, metric } = lead.diagnosis ?? {};
  return {
    id: lead.cause,
    event: lead.event,
    title: `${nameOf(lead.entity)}: ${tally(counts)}`,
    entity: link(lead.entity),
    reasons: uniq([lead, ...groups].map(({ reason }) => reason)).slice(0, MAX_REASONS),
    counts,
    subjects: groups
      .flatMap(({ subjects }) => subjects)
      .slice(0, MAX_SUBJECTS)
      .map(link),
    ...(id && { diagnosis: { id, url: `${sites.vigil.replace(/\/+$/, "")}/#/diagnoses/${encodeURIComponent(id)}` } }),
    ...(metric && { metric: { ...metric, model: link(metric.model) } }),
  };
}

/** `groups` is not empty. */
export function compose(id: string, groups: NoticeGroup[], owners: Owner[], sites: Sites): Message {
  const byCause = Object.values(groupBy(groups, ({ cause }) => cause));
  const causes = byCause.slice(0, MAX_CAUSES).map((some) => causeOf(some, sites));
  const counts = countsOf(groups);
  const only = byCause.length === 1 ? causes[0] : undefined;
  return {
    id,
    type: only?.event ?? "summary",
    timestamp: (groups[0] as NoticeGroup).stagedAt.toISOString(),
    title: only?.title ?? `${byCause.length.toLocaleString("en")} causes: ${tally(counts)}`,
    counts,
    owners: owners.slice(0, MAX_OWNERS),
    causeCount: byCause.length,
    causes,
  };
}
