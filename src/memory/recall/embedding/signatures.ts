import { SIGNATURE_BYTES } from "./vectors.ts";

const WORDS = SIGNATURE_BYTES / 4;

/**
 * For each byte of a signature and each value that it can have, the question's sum over the dimensions that are set.
 * It is reused, because a new one would take 48 KB for each word of each question.
 */
const table = new Float32Array(SIGNATURE_BYTES * 256);

/** Sets the vector that `scoreOf` compares with. It holds until the next call, so nothing may be awaited in between. */
export function scoreAgainst(question: Float32Array): void {
  for (let byte = 0; byte < SIGNATURE_BYTES; byte++) {
    for (let value = 1; value < 256; value++) {
      const lowest = 31 - Math.clz32(value & -value);
      const rest = table[byte * 256 + (value & (value - 1))] as number;
      table[byte * 256 + value] = rest + (question[byte * 8 + lowest] ?? 0);
    }
  }
}

/** Signatures that are stored end to end, in the form that `scoreOf` reads. */
export function unpack(signatures: Uint8Array): Int32Array {
  const bytes = new DataView(signatures.buffer, signatures.byteOffset, signatures.length);
  const words = new Int32Array(signatures.length / 4);
  for (let at = 0; at < words.length; at++) words[at] = bytes.getInt32(at * 4, true);
  return words;
}

export function scoreOf(words: Int32Array, row: number): number {
  let score = 0;
  for (let at = 0; at < WORDS; at++) {
    const word = words[row * WORDS + at] as number;
    const base = at << 10;
    score +=
      (table[base | (word & 255)] as number) +
      (table[base | 256 | ((word >> 8) & 255)] as number) +
      ((table[base | 512 | ((word >> 16) & 255)] as number) + (table[base | 768 | (word >>> 24)] as number));
  }
  return score;
}

/** The signatures of all vectors, in memory: the cheap first pass that chooses which vectors to read. */
export class Signatures {
  #ids = new Float64Array(0);
  #words = new Int32Array(0);
  size = 0;

  add(id: number, signature: Uint8Array): void {
    if (this.size === this.#ids.length) {
      const [ids, words] = [this.#ids, this.#words];
      this.#ids = new Float64Array(Math.ceil(this.size * 1.5) + 256);
      this.#words = new Int32Array(this.#ids.length * WORDS);
      this.#ids.set(ids);
      this.#words.set(words);
    }
    this.#words.set(unpack(signature), this.size * WORDS);
    this.#ids[this.size++] = id;
  }

  remove(ids: Set<number>): void {
    for (let row = this.size - 1; row >= 0; row--) {
      if (!ids.has(this.#ids[row] as number)) continue;
      const last = --this.size;
      this.#ids[row] = this.#ids[last] as number;
      this.#words.copyWithin(row * WORDS, last * WORDS, (last + 1) * WORDS);
    }
  }

  /** At most `count` ids, evenly spaced. */
  sample(count: number): number[] {
    const length = Math.min(count, this.size);
    return Array.from({ length }, (_, at) => this.#ids[Math.floor((at * this.size) / length)] as number);
  }

  /** The ids of the signatures that agree most with a question, best first. */
  nearest(question: Float32Array, count: number, among?: Set<number>): number[] {
    scoreAgainst(question);
    const [ids, words] = [this.#ids, this.#words];
    const best: { id: number; score: number }[] = [];
    let bar = Number.NEGATIVE_INFINITY;
    const trim = (): void => void best.sort((a, b) => b.score - a.score).splice(count);
    for (let row = this.size - 1; row >= 0; row--) {
      if (among && !among.has(ids[row] as number)) continue;
      const score = scoreOf(words, row);
      if (score <= bar || best.push({ id: ids[row] as number, score }) < 2 * count) continue;
      trim();
      bar = best[count - 1]?.score as number;
    }
    trim();
    return best.map(({ id }) => id);
  }
}
