import { range, sum } from "es-toolkit";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Signatures } from "../../../src/memory/recall/embedding/signatures.ts";
import { combine, cosineFrom, normalise, quantise, signatureOf } from "../../../src/memory/recall/embedding/vectors.ts";
import { compareWords, packWords } from "../../../src/memory/recall/embedding/word-vectors.ts";
import { aboveFloor, fuse, fuseWithWords } from "../../../src/memory/recall/relevance.ts";

const dot = (a, b) => sum(Array.from(a, (value, at) => value * b[at]));
const vectorOf = (seed, size) =>
  normalise(
    Float32Array.from(range(size), (at) => (Math.abs(Math.sin(seed * 12.9898 + at * 78.233) * 43_758.5453) % 1) - 0.5),
  );
const seed = fc.integer({ min: 1, max: 1e6 });
const size = fc.constantFrom(100, 384, 1536);

test("a quantised vector gives nearly the exact cosine from any centre", () => {
  fc.assert(
    fc.property(seed, size, (seed, size) => {
      const [question, other, direction] = range(3).map((at) => vectorOf(seed + at, size));
      const [vector, centre] = [normalise(combine([1, question], [1, other])), combine([0.5, direction])];
      const centred = (given) => normalise(combine([1, given], [-1, centre]));
      expect(cosineFrom(centre, question)(quantise(vector))).toBeCloseTo(dot(centred(question), centred(vector)), 2);
    }),
  );
});

test("the first pass gives the best of the signatures that remain, within a scope", () => {
  const ids = fc.uniqueArray(fc.integer({ min: 0, max: 299 }));
  const property = fc.property(seed, size, ids, fc.option(ids, { nil: undefined }), (seed, size, removed, among) => {
    const [question, ...vectors] = range(301).map((at) => vectorOf(seed + at, size));
    const signatures = new Signatures();
    for (const [id, vector] of vectors.entries()) signatures.add(id, signatureOf(vector));
    signatures.remove(new Set(removed));
    const scores = vectors.map((vector) => dot(vector.slice(0, 384).map(Math.sign), question));
    const expected = (among ?? range(300)).filter((id) => !removed.includes(id)).sort((a, b) => scores[b] - scores[a]);
    expect(signatures.nearest(question, 5, among && new Set(among))).toEqual(expected.slice(0, 5));
  });
  fc.assert(property, { numRuns: 20 });
});

test("the signs of a memory's words give nearly the cosines of the closest words, in both directions", () => {
  const weights = fc.array(fc.integer({ min: 1, max: 100 }), { minLength: 1, maxLength: 6 });
  const property = fc.property(seed, weights, fc.integer({ min: 1, max: 64 }), (seed, weights, length) => {
    const question = weights.map((weight, at) => ({ weight, vector: vectorOf(seed + at, 384) }));
    const near = (at) => combine([at % 3, question[at % question.length].vector], [1, vectorOf(seed + 9 + at, 384)]);
    const words = range(length).map((at) => ({ spelling: "word", vector: normalise(near(at)) }));
    const closest = ({ vector }, others) => Math.max(...others.map((other) => dot(vector, other.vector)));
    const [{ ofQuestion, ofMemory }] = compareWords(question, [packWords(words)]);
    const exact = sum(question.map((word) => word.weight * closest(word, words))) / sum(weights);
    expect(Math.abs(ofQuestion - exact)).toBeLessThan(0.2);
    expect(Math.abs(ofMemory - sum(words.map((word) => closest(word, question))) / length)).toBeLessThan(0.2);
  });
  fc.assert(property, { numRuns: 20 });
});

test("relevance lies between 0 and 1, and all of a question's words clear the floor at any place", () => {
  const between = (min, max) => fc.double({ min, max, noNaN: true });
  const byWord = fc.record({ ofQuestion: between(-1.3, 1.3), ofMemory: between(-1.3, 1.3) });
  fc.assert(
    fc.property(between(0, 1), between(-1, 1.01), byWord, (coverage, similarity, byWord) => {
      for (const relevanceAt of [(at) => fuse(at, similarity), (at) => fuseWithWords(at, similarity, byWord)]) {
        expect(relevanceAt(coverage)).toSatisfy((relevance) => relevance >= 0 && relevance <= 1);
        expect(aboveFloor(range(100).map(() => ({ relevance: relevanceAt(0.9) })))).toHaveLength(100);
      }
    }),
  );
});
