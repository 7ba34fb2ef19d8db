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
/** A registry's replica may learn of a new id a moment late, so a refusal is not kept for long. */
const REFUSAL_MS = 10_000;

interface Layout {
  /** Undefined if the record ends before its aspect does. */
  envelope(value: Buffer): Envelope | undefined;
  aspect(value: Buffer): Buffer | undefined;
}

/** Reads no further than `aspect`. Real records disagree with their own schema after it. */
function layoutOf(writer: Type): Layout | undefined {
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
  readonly #layout: Layout;

  constructor(envelope: Envelope, record: KafkaRecord, layout: Layout) {
    this.urn = urnOf(envelope);
    this.entityType = envelope.entityType;
    this.aspectName = envelope.aspectName ?? "";
    this.changeType = envelope.changeType;
    this.#record = record;
    this.#layout = layout;
  }

  get origin(): string {
    return this.#record.origin;
  }

  aspect(): unknown {
    return parseAspect(this.changeType, this.#layout.aspect(this.#record.value as Buffer));
  }
}

export function changeLogDecoder(registry: Pick<Registry, "schema">, intake: Pick<Intake, "wants">): Decode {
  const layouts = new Map<number, Layout | Error>();

  async function learn(id: number): Promise<void> {
    const layout = await registry.schema(id).then(
      (schema) => layoutOf(schema) ?? new Error(`schema ${id} is not DataHub's change log`),
      (error) => (error instanceof NotFoundError ? error : Promise.reject(error)),
    );
    layouts.set(id, layout);
    if (layout instanceof Error) setTimeout(() => layouts.delete(id), REFUSAL_MS).unref();
  }

  const lookUp = (id: number) => (): Promise<void> => learn(id);

  return (record, batch) => {
    const { value } = record;
    if (!value) throw new Error("the record is a tombstone");
    if (value.length < FRAME_BYTES || value[0] !== 0) {
      const glue = value[0] === GLUE_HEADER ? ", but AWS Glue's format, which is not supported" : "";
      throw new Error(`not Confluent-framed Avro${glue}`);
    }
    const id = value.readInt32BE(1);
    if (id < 0) throw new Error("not Confluent-framed Avro");
    const layout = layouts.get(id);
    if (!layout) return lookUp(id);
    if (layout instanceof Error) throw layout;
    const envelope = layout.envelope(value);
    if (!envelope) throw new Error("truncated Avro");
    if (intake.wants(envelope.entityType, envelope.aspectName ?? "")) {
      batch.changes.push(new LoggedChange(envelope, record, layout));
    }
    return undefined;
  };
}
