import type { KafkaMessage } from "kafkajs";
import type { Batch } from "../event.ts";
import type { Records } from "./record-batch.ts";

/** One record. It holds only its place in its batch, so that keeping it does not keep the batch inflated. */
export class KafkaRecord {
  readonly #partition: string;
  readonly #records: Records;
  readonly #index: number;
  readonly #offset: string;

  /** `partition` is `topic/number`. */
  constructor(partition: string, records: Records, index: number) {
    this.#partition = partition;
    this.#records = records;
    this.#index = index;
    this.#offset = this.#message.offset;
  }

  get #message(): KafkaMessage {
    return this.#records.read()[this.#index] as KafkaMessage;
  }

  /** Null in a tombstone. */
  get value(): Buffer | null {
    return this.#message.value;
  }

  get origin(): string {
    return `${this.#partition}@${this.#offset}`;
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
