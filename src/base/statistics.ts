/** NaN for no values. A typed array sorts several times faster, and a diagnosis takes thousands of medians. */
export function median(values: number[]): number {
  const sorted = new Float64Array(values).sort();
  return ((sorted[(sorted.length - 1) >> 1] ?? Number.NaN) + (sorted[sorted.length >> 1] ?? Number.NaN)) / 2;
}

/** The median absolute deviation of some residuals, scaled to equal the standard deviation of a normal distribution. */
export function scaledMad(residuals: number[]): number {
  return 1.4826 * median(residuals.map(Math.abs));
}
