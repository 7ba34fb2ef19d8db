import { gunzipSync } from "node:zlib";
import { Decompress } from "fzstd";
import { decompressFrameSync } from "lz4-napi";
import { uncompressSync } from "snappy";

export const MAX_INFLATED_BYTES = 64 * 1024 * 1024;

/** Java's Snappy streams start with this and two versions, then hold blocks that each follow their length. */
const XERIAL_MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
const XERIAL_HEADER_BYTES = 16;

function checkSize(bytes: number): void {
  if (bytes > MAX_INFLATED_BYTES) throw new Error(`the batch inflates to more than ${MAX_INFLATED_BYTES} bytes`);
}

function snappy(bytes: Buffer): Buffer {
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) return uncompressSync(bytes) as Buffer;
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(uncompressSync(bytes.subarray(at + 4, end)) as Buffer);
    at = end;
  }
  return blocks.length === 1 ? (blocks[0] as Buffer) : Buffer.concat(blocks);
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

/** By their number in a batch's attributes. */
const CODECS: ((bytes: Buffer) => Buffer)[] = [
  (bytes) => bytes,
  (bytes) => gunzipSync(bytes, { maxOutputLength: MAX_INFLATED_BYTES }),
  snappy,
  (bytes) => decompressFrameSync(bytes),
  zstd,
];

export function inflate(codec: number, bytes: Buffer): Buffer {
  const inflated = CODECS[codec]?.(bytes);
  if (!inflated) throw new Error(`unknown compression codec ${codec}`);
  checkSize(inflated.length);
  return inflated;
}
