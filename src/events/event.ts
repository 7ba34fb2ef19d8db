/** One record of DataHub's change log. It only says which entity to look at: a job reads the entity's current state. */
export interface Change {
  urn: string;
  entityType: string;
  aspectName: string;
  changeType: string;
  /** Where the record came from, such as `topic/partition@offset`. It follows the work through the logs. */
  readonly origin: string;
  /** Parses the new value of the aspect, when asked. Undefined for a deletion. */
  aspect(): unknown;
}

/** A measurement of a model. Times are milliseconds since the epoch. */
export interface MetricPoint {
  kind: "point";
  /** A URN, or a name if the sender gave one. */
  modelUrn: string;
  metric: string;
  value: number;
  timestamp: number;
  /** `YYYY-MM-DD`: data through this date is due. */
  asOf?: string;
  /** The sender's identity for this event, if it gave one. Repeats share it. */
  eventId?: string;
}

/** A monitoring system's own judgement that a model has regressed, or has recovered. */
export interface Alert {
  kind: "alert";
  /** A URN, or a name if the sender gave one. */
  modelUrn: string;
  metric: string;
  firing: boolean;
  value?: number;
  /** When the alert started. */
  timestamp: number;
  /** The same for every notice about one alert, its resolution included. */
  eventId: string;
}

export type MetricEvent = MetricPoint | Alert;

/** A record that can never be read, however often it is tried. */
export interface Unreadable {
  origin: string;
  cause: string;
  /** The record's first bytes, in base64. */
  sample: string;
}

/** Events that are made durable together. */
export interface Batch {
  changes: Change[];
  metrics: MetricEvent[];
  unreadable: Unreadable[];
}

/** Receives events from the sources. */
export interface Intake {
  /** Whether any handler takes this kind of change. Sources drop the rest without building a `Change`. */
  wants(entityType: string, aspectName: string): boolean;
  /** Resolves once the batch's work is durable. If it rejects, offer the same batch again. */
  accept(batch: Batch): Promise<void>;
  /** Resolves once no work is running that a backlog should wait for. A source awaits it between slices of decoding. */
  giveWay?(): Promise<void>;
  /** Events were lost for good, such as offsets that fell out of retention: everything must be checked again. */
  missedEvents(): Promise<void>;
}

export interface SourceHealth {
  kind: "kafka" | "poll";
  /** Whether the source has fetched recently, even if nothing came. */
  ready: boolean;
  /** When it last finished a fetch and handed on what came. */
  progressedAt: number;
  /** When it last made progress or reported a failure. A source that does neither is stuck. */
  triedAt: number;
  /** Records read since start, relevant or not. */
  consumed: number;
  /** Records not yet read, where the source can know. */
  lag: number | null;
  problem: string | null;
}

/** A running consumer of Kafka or of GMS's poll API. */
export interface Source {
  health(): SourceHealth;
  stop(): Promise<void>;
}
