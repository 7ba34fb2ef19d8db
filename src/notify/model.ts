/** The measurement that started a diagnosis. An alert has no limit, and may have no value. */
export interface Reading {
  /** The URN of what was measured. */
  model: string;
  name: string;
  value: number | null;
  limit: number | null;
  /** Which side of the limit the value is on. */
  side: "above" | "below" | null;
  at: string;
}

/** The diagnosis behind a notice about a model. It has no reading if a guard or a person started it. */
export interface NoticeDiagnosis {
  id: string;
  metric?: Reading;
}

/** Something that people should hear about. All notices with the same cause become one message. */
export interface Notice {
  /** An id for what happened. It is the same for everything that it affected. */
  cause: string;
  /** The memory or model affected. */
  subject: string;
  event:
    | "memory.expired"
    | "memory.suspect"
    | "memory.recovered"
    | "incident.opened"
    | "incident.resolved"
    | "diagnosis.cleared"
    | "diagnosis.inconclusive";
  /** What happened, in plain text. It never quotes a memory. */
  reason: string;
  /** The entity that changed or is to blame. */
  entity: string;
  owners: string[];
  diagnosis?: NoticeDiagnosis | null;
}

/** Notices that differ only in their subjects, of which the first few are kept. */
export interface NoticeGroup extends Omit<Notice, "subject"> {
  count: number;
  subjects: string[];
  stagedAt: Date;
}

export type Topic = "memories" | "models";

/**
 * A channel and a topic. Messages in a lane keep their order and share a rate limit, so that many messages about
 * memories never delay one about a model.
 */
export type Lane = `${string}:${Topic}`;

export function topicOf({ event }: Pick<Notice, "event">): Topic {
  return event.startsWith("memory.") ? "memories" : "models";
}

/** What delivery needs to know about the subjects of notices. The caller supplies it. */
export interface Subjects {
  /** The handlers that stage each topic's notices. A message waits for their due work, which may add to it. */
  stagedBy: Record<Topic, string[]>;
  /** The owners that some subjects name for themselves, as they are now. */
  contactsOf(subjects: string[]): Promise<Map<string, string[]>>;
}
