import type { KafkaMessage } from "kafkajs";
import type { Batch } from "../event.ts";

/** A message from kafkajs. Its origin and headers are built only when asked for, because most records need neither. */
export class KafkaRecord {
  /** Null in a tombstone. */
  readonly value: Buffer | null;
  readonly #message: KafkaMessage;
  readonly #partition: string;

  /** `partition` is `topic/number`. */
  constructor(partition: string, message: KafkaMessage) {
    this.value = message.value;
    this.#message = message;
    this.#partition = partition;
  }

  get origin(): string {
    return `${this.#partition}@${this.#message.offset}`;
  }

  /** Names are in lower case. A repeated header has its last value. */
  headers(): Record<string, string | undefined> {
    const entries = Object.entries(this.#message.headers ?? {});
    return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), [value].flat().at(-1)?.toString()]));
  }
}

/**
 * Adds a record to a batch, or throws why it can never be read. If it must fetch a schema first, it returns that step,
 * and is called again once the step has succeeded. This spares the usual record the cost of a promise.
 */
export type Decode = (record: KafkaRecord, batch: Batch) => (() => Promise<void>) | undefined;
