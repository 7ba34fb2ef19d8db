import avro, { type Type } from "avsc";
import { NotFoundError } from "../../base/errors.ts";
import { type Envelope, parseAspect, urnOf } from "../envelope.ts";
import type { Change, Intake } from "../event.ts";
import type { Decode, KafkaRecord } from "./record.ts";
import type { Registry } from "./registry.ts";

/** Confluent's framing: a zero byte, then the schema's id. */
const FRAME_BYTES = 5;
/** The first byte of a record that was written through AWS Glue's registry. */
const GLUE_HEADER = 3;
const ENVELOPE_FIELDS = ["entityType", "entityUrn", "changeType", "aspectName"];
/** A registry's replica may loadSchema of a new id a moment late, so an unknown id is asked for again after this long. */
const UNKNOWN_SCHEMA_MS = 10_000;

/** Reads records that were written with one version of the change log's schema. */
interface SchemaReader {
  /** Undefined if the record ends before its aspect does. */
  envelope(value: Buffer): Envelope | undefined;
  aspect(value: Buffer): Buffer | undefined;
}

/** Reads no further than `aspect`. Real records disagree with their own schema after it. */
function readerFor(writer: Type): SchemaReader | undefined {
  const fields = writer instanceof avro.types.RecordType ? writer.fields : [];
  const leading = fields.slice(0, fields.findIndex(({ name }) => name === "aspect") + 1);
  const routing = leading.filter(({ name }) => ENVELOPE_FIELDS.includes(name));
  if (routing.length < ENVELOPE_FIELDS.length) return undefined;
  const [written, wanted] = [leading, routing].map((some) =>
    avro.Type.forSchema({ type: "record", name: "Envelope", fields: some.map(({ name, type }) => ({ name, type })) }),
  ) as [Type, Type];
  const resolver = wanted.createResolver(written);
  return {
    envelope: (value) => wanted.decode(value, FRAME_BYTES, resolver).value,
    aspect: (value) => written.decode(value, FRAME_BYTES).value.aspect?.value,
  };
}

class LoggedChange implements Change {
  readonly urn: string;
  readonly entityType: string;
  readonly aspectName: string;
  readonly changeType: string;
  readonly #record: KafkaRecord;
  readonly #reader: SchemaReader;

  constructor(envelope: Envelope, record: KafkaRecord, reader: SchemaReader) {
    this.urn = urnOf(envelope);
    this.entityType = envelope.entityType;
    this.aspectName = envelope.aspectName ?? "";
    this.changeType = envelope.changeType;
    this.#record = record;
    this.#reader = reader;
  }

  get origin(): string {
    return this.#record.origin;
  }

  aspect(): unknown {
    return parseAspect(this.changeType, this.#reader.aspect(this.#record.value as Buffer));
  }
}

export function changeLogDecoder(registry: Pick<Registry, "schema">, intake: Pick<Intake, "wants">): Decode {
  const readers = new Map<number, SchemaReader | Error>();

  async function loadSchema(id: number): Promise<void> {
    const reader = await registry.schema(id).then(
      (schema) => readerFor(schema) ?? new Error(`schema ${id} is not DataHub's change log`),
      (error) => (error instanceof NotFoundError ? error : Promise.reject(error)),
    );
    readers.set(id, reader);
    if (reader instanceof Error) setTimeout(() => readers.delete(id), UNKNOWN_SCHEMA_MS).unref();
  }

  // A closure made inside the function below would cost every record an allocation.
  const lookUp = (id: number) => (): Promise<void> => loadSchema(id);

  return (record, batch) => {
    const { value } = record;
    if (!value) throw new Error("the record is a tombstone");
    if (value.length < FRAME_BYTES || value[0] !== 0) {
      const glue = value[0] === GLUE_HEADER ? ", but AWS Glue's format, which is not supported" : "";
      throw new Error(`not Confluent-framed Avro${glue}`);
    }
    const id = value.readInt32BE(1);
    if (id < 0) throw new Error("not Confluent-framed Avro");
    const reader = readers.get(id);
    if (!reader) return lookUp(id);
    if (reader instanceof Error) throw reader;
    const envelope = reader.envelope(value);
    if (!envelope) throw new Error("truncated Avro");
    if (intake.wants(envelope.entityType, envelope.aspectName ?? "")) {
      batch.changes.push(new LoggedChange(envelope, record, reader));
    }
    return undefined;
  };
}
