import { clamp } from "es-toolkit";
import type { WordSimilarity } from "./embedding/word-vectors.ts";

// These figures were chosen on the questions in bench/recall/tuning.

/** How far holding all of a question's words lifts a memory towards 1, whatever the model makes of it. */
const WORDS_WEIGHT = 0.5;

/** The shares of a similarity that come from the whole texts, the question's words and the memory's words. */
const BLEND = { whole: 0.3, ofQuestion: 0.5, ofMemory: 0.2 };

/** What that blend gives for unrelated texts, since every word has some word closest to it, and for the best of matches. */
const BLEND_RANGE = { low: 0.085, high: 0.85 };

/** A weak match is worth offering as a first or second guess, but not as a tenth. So the floor rises down the list. */
const FLOOR = { first: 0.14, step: 0.03, most: 0.3 };

/**
 * Fuses the share of a question's words that a memory holds with their similarity in meaning. The share is raised to
 * a power, since a word or two in common says little that the model has not seen, and all of them say much.
 */
export function fuse(coverage: number, similarity: number): number {
  const meaning = clamp(similarity, 0, 1);
  return meaning + (1 - meaning) * WORDS_WEIGHT * coverage ** 1.5;
}

/**
 * The same, for a model that also compares word with word. That already rewards the words that two texts share, so
 * the share counts only where it says more: for a typo, an abbreviation, or a word beyond what the model read.
 */
export function fuseWithWords(coverage: number, similarity: number, { ofQuestion, ofMemory }: WordSimilarity): number {
  const blend = BLEND.whole * similarity + BLEND.ofQuestion * ofQuestion + BLEND.ofMemory * ofMemory;
  return clamp((blend - BLEND_RANGE.low) / (BLEND_RANGE.high - BLEND_RANGE.low), fuse(coverage, 0), 1);
}

/** Stands in for the similarity of a memory that has no vector yet, so that it can be ranked among those that do. */
export function assumedSimilarity(coverage: number): number {
  return coverage / 2;
}

/** Takes matches that are sorted best first. */
export function aboveFloor<Scored extends { relevance: number }>(sorted: Scored[]): Scored[] {
  return sorted.filter(({ relevance }, place) => relevance >= Math.min(FLOOR.most, FLOOR.first + place * FLOOR.step));
}
