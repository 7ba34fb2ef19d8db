/**
 * A copy of a diagnosis, or of anything that holds one, without the figures that came from running the catalog's SQL.
 * Whoever can edit that SQL chooses those figures, so they may be shown to the operator but never sent anywhere.
 */
export function withoutRecomputedFigures<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value, (key, held: unknown) => (key === "recomputed" ? undefined : held)));
}
