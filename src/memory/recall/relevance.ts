// These figures were chosen on the questions in bench/recall/tuning.

/** How far holding all of a question's words lifts a memory towards 1, whatever the model makes of it. */
const WORDS_WEIGHT = 0.5;

/** A weak match is worth offering as a first or second guess, but not as a tenth. So the floor rises down the list. */
const FLOOR = { first: 0.14, step: 0.03, most: 0.3 };

/**
 * Fuses the share of a question's words that a memory holds with their similarity in meaning. The share is raised to
 * a power, since a word or two in common says little that the model has not seen, and all of them say much.
 */
export function fuse(coverage: number, similarity: number): number {
  const meaning = Math.min(1, Math.max(0, similarity));
  return meaning + (1 - meaning) * WORDS_WEIGHT * coverage ** 1.5;
}

/** Stands in for the similarity of a memory that has no vector yet, so that it can be ranked among those that do. */
export function assumedSimilarity(coverage: number): number {
  return coverage / 2;
}

/** Takes matches that are sorted best first. */
export function aboveFloor<Scored extends { relevance: number }>(sorted: Scored[]): Scored[] {
  return sorted.filter(({ relevance }, place) => relevance >= Math.min(FLOOR.most, FLOOR.first + place * FLOOR.step));
}
