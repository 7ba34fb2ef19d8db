/** Collects the parameters of a query that is built in pieces. `bind` gives the placeholder for a value. */
export function binder(): { values: unknown[]; bind(value: unknown): string } {
  const values: unknown[] = [];
  return { values, bind: (value) => `$${values.push(value)}` };
}
