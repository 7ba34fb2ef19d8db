import { sum } from "es-toolkit";
import type { WordVector } from "./model.ts";
import { scoreAgainst, scoreOf, unpack } from "./signatures.ts";
import { SIGNATURE_BYTES, signatureOf } from "./vectors.ts";

// Late interaction: a question and a memory are compared word by word, each word by the vector that it has in its
// sentence. One vector for a whole memory blurs the one word that a question turns on.

/** For vectors whose dimensions are normally distributed, the dot product with a vector's signs is this many cosines. */
const SIGNS_PER_COSINE = Math.sqrt((2 * SIGNATURE_BYTES * 8) / Math.PI);

export interface WordSimilarity {
  /** The mean cosine from each word of the question to the closest word of the memory. Rare words weigh more. */
  ofQuestion: number;
  /** The same from each word of the memory. It is high when the memory is about little else. */
  ofMemory: number;
}

/** A memory keeps only the signs of its words' vectors. */
export function packWords(words: WordVector[]): Uint8Array {
  return Buffer.concat(words.map(({ vector }) => signatureOf(vector)));
}

/** Takes at least one word of a question, each with a vector of length 1 and a weight above 0. Keeps the memories' order. */
export function compareWords(
  question: { vector: Float32Array; weight: number }[],
  memories: Uint8Array[],
): WordSimilarity[] {
  const total = sum(question.map(({ weight }) => weight));
  const compared = memories.map((packed) => ({
    signatures: unpack(packed),
    closest: Array<number>(packed.length / SIGNATURE_BYTES).fill(Number.NEGATIVE_INFINITY),
    ofQuestion: 0,
  }));
  for (const { vector, weight } of question) {
    scoreAgainst(vector);
    const ifAllSet = vector.reduce((added, value) => added + value, 0);
    for (const memory of compared) {
      const { signatures, closest } = memory;
      let best = Number.NEGATIVE_INFINITY;
      for (let row = 0; row < closest.length; row++) {
        const cosine = (2 * scoreOf(signatures, row) - ifAllSet) / SIGNS_PER_COSINE;
        best = Math.max(best, cosine);
        closest[row] = Math.max(closest[row] as number, cosine);
      }
      memory.ofQuestion += (weight / total) * best;
    }
  }
  return compared.map(({ ofQuestion, closest }) => ({ ofQuestion, ofMemory: sum(closest) / closest.length }));
}
