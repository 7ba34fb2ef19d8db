import { gunzipSync, gzipSync } from "node:zlib";
import { sumBy } from "es-toolkit";
import { Decompress } from "fzstd";
import kafkajs from "kafkajs";
import { decompressFrameSync } from "lz4-napi";
import { compressSync, uncompressSync } from "snappy";

export const MAX_INFLATED_BYTES = 64 * 1024 * 1024;

/** Java's Snappy streams start with this and two version numbers. Each block that follows is preceded by its length. */
const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;

function checkSize(bytes: number): void {
  if (bytes > MAX_INFLATED_BYTES) throw new Error(`the batch inflates to more than ${MAX_INFLATED_BYTES} bytes`);
}

/** A Snappy block starts with its inflated size, seven bits to a byte. */
function snappySize(block: Buffer): number {
  const digits = block.subarray(0, block.subarray(0, 5).findIndex((byte) => byte < 0x80) + 1);
  return digits.reduceRight((size, byte) => size * 0x80 + (byte & 0x7f), 0);
}

function snappyBlocks(bytes: Buffer): Buffer[] {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) return [bytes];
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(bytes.subarray(at + 4, end));
    at = end;
  }
  return blocks;
}

function snappy(bytes: Buffer): Buffer {
  const blocks = snappyBlocks(bytes);
  checkSize(sumBy(blocks, snappySize));
  const inflated = blocks.map((block) => uncompressSync(block) as Buffer);
  return inflated.length === 1 ? (inflated[0] as Buffer) : Buffer.concat(inflated);
}

/** An LZ4 frame need not state its size, so this counts its blocks: producers fill every block but the last. */
function lz4(bytes: Buffer): Buffer {
  const flags = bytes.readUInt8(4);
  const blockBytes = 2 ** (8 + 2 * ((bytes.readUInt8(5) >> 4) & 7));
  const [headerBytes, checksumBytes] = [7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0), flags & 0x10 ? 4 : 0];
  for (let at = headerBytes, full = 0; bytes.readUInt32LE(at) !== 0; full++) {
    checkSize(full * blockBytes);
    at += 4 + (bytes.readUInt32LE(at) & 0x7fff_ffff) + checksumBytes;
  }
  return decompressFrameSync(bytes);
}

function zstd(bytes: Buffer): Buffer {
  const blocks: Uint8Array[] = [];
  let size = 0;
  new Decompress((block) => {
    size += block.length;
    checkSize(size);
    blocks.push(block);
  }).push(bytes, true);
  return Buffer.concat(blocks);
}

function bounded(decompress: (bytes: Buffer) => Buffer): (bytes: Buffer) => Buffer {
  return (bytes) => {
    const inflated = decompress(bytes);
    checkSize(inflated.length);
    return inflated;
  };
}

/** Vigil produces nothing, but the table of codecs is global: the sandbox or a user's handler may need to compress. */
const CODECS = {
  GZIP: {
    decompress: bounded((bytes) => gunzipSync(bytes, { maxOutputLength: MAX_INFLATED_BYTES })),
    compress: ({ buffer }: { buffer: Buffer }) => gzipSync(buffer),
  },
  Snappy: { decompress: bounded(snappy), compress: ({ buffer }: { buffer: Buffer }) => compressSync(buffer) },
  LZ4: { decompress: bounded(lz4) },
  ZSTD: { decompress: bounded(zstd) },
};

const CODEC_NAMES = ["GZIP", "Snappy", "LZ4", "ZSTD"] as const;
const CODEC_OF_TYPE = new Map(CODEC_NAMES.map((name) => [kafkajs.CompressionTypes[name], CODECS[name]]));

/** `type` is the number by which a record batch names its codec, or 0 for none. */
export function inflate(type: number, bytes: Buffer): Buffer {
  return CODEC_OF_TYPE.get(type)?.decompress(bytes) ?? bytes;
}

export function registerCodecs(): void {
  for (const [type, codec] of CODEC_OF_TYPE) Object.assign(kafkajs.CompressionCodecs, { [type]: () => codec });
}
