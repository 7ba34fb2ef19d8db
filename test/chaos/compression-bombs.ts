import { gzipSync } from "node:zlib";
import avro from "avsc";
import { range } from "es-toolkit";
import { compressFrameSync } from "lz4-napi";
import { compressSync } from "snappy";

const ZEROS = Buffer.alloc(64 * 1024);
const PIECES_PER_RECORD = 16;

const hex = (text) => Buffer.from(text, "hex");

function prefixed(length, bytes, write) {
  const prefix = Buffer.alloc(length);
  write(prefix);
  return Buffer.concat([prefix, bytes]);
}

/** Each of Kafka's codecs as a head, pieces that are compressed one by one, and a tail. */
export const CODECS = {
  GZIP: { piece: (bytes) => gzipSync(bytes) },
  Snappy: {
    head: hex("82534e41505059000000000100000001"),
    piece: (bytes) => prefixed(4, compressSync(bytes), (to) => to.writeUInt32BE(compressSync(bytes).length)),
  },
  LZ4: {
    head: compressFrameSync(ZEROS).subarray(0, 7),
    piece: (bytes) => compressFrameSync(bytes).subarray(7, -4),
    tail: hex("00000000"),
  },
  ZSTD: {
    head: hex("28b52ffd0038"),
    piece: (bytes) =>
      bytes === ZEROS ? hex("02000800") : prefixed(3, bytes, (to) => to.writeUIntLE(bytes.length << 3, 0, 3)),
    tail: hex("010000"),
  },
};

/** Kafka writes integers as Avro does. */
const varint = (number) => avro.Type.forSchema("int").toBuffer(number);

/** Compressed records of a mebibyte each, sound enough for a broker to take, that are never inflated here. */
export function bomb(codec, records) {
  const { head = hex(""), piece, tail = hex("") } = CODECS[codec];
  const zeros = Array(PIECES_PER_RECORD).fill(piece(ZEROS));
  const size = PIECES_PER_RECORD * ZEROS.length;
  const pieces = range(records).flatMap((offset) => {
    // Attributes, time, offset, no key and the value's length. The last of the zeros counts the headers.
    const fields = Buffer.concat([0, 0, offset, -1, size - 1].map(varint));
    return [piece(Buffer.concat([varint(fields.length + size), fields])), ...zeros];
  });
  return Buffer.concat([head, ...pieces, tail]);
}
