import { sum } from "es-toolkit";
import type { WordVector } from "./model.ts";
import { scoreOf, tableFor, unpack } from "./signatures.ts";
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

/** Takes at least one word of a question, each with a vector of length 1 and a weight above 0. */
export function comparerOf(
  question: { vector: Float32Array; weight: number }[],
): (packed: Uint8Array) => WordSimilarity {
  const total = sum(question.map(({ weight }) => weight));
  const prepared = question.map(({ vector, weight }) => ({
    table: tableFor(vector),
    ifAllSet: vector.reduce((added, value) => added + value, 0),
    share: weight / total,
  }));
  return (packed) => {
    const signatures = unpack(packed);
    const closest = Array<number>(packed.length / SIGNATURE_BYTES).fill(-1);
    let ofQuestion = 0;
    for (const { table, ifAllSet, share } of prepared) {
      let best = -1;
      for (let row = 0; row < closest.length; row++) {
        const cosine = (2 * scoreOf(table, signatures, row) - ifAllSet) / SIGNS_PER_COSINE;
        best = Math.max(best, cosine);
        closest[row] = Math.max(closest[row] as number, cosine);
      }
      ofQuestion += share * best;
    }
    return { ofQuestion, ofMemory: sum(closest) / closest.length };
  };
}
