// Checks a change's expected answer against what the change does to the rows that its model reads.
import { countBy } from "es-toolkit";
import type { Change } from "./project.ts";
import type { Warehouse } from "./warehouse.ts";

export interface AnswerCheck {
  /** How many of the model's rows the change adds, removes or alters. */
  changedRows: number;
  /** Why the expected answer cannot be trusted, if it cannot. */
  problem?: string;
}

const untouchedInputs = new Map<string, string[]>();

function countChanged(before: string[], after: string[]): number {
  const unmatched = countBy(before, (checksum) => checksum);
  const kept = after.filter((checksum) => unmatched[checksum]-- > 0).length;
  return Math.max(before.length, after.length) - kept;
}

/**
 * Builds the warehouse without the change, and without each fault of a pair. The function that it returns compares
 * those inputs with the warehouse's, and must be called once the warehouse has been built with the change.
 */
export async function prepareAnswerCheck(
  warehouse: Warehouse,
  day: string,
  change: Change,
): Promise<() => Promise<AnswerCheck>> {
  async function inputWith(edits: Change["edits"]): Promise<string[]> {
    await warehouse.build(day, { ...change, edits });
    return warehouse.inputChecksums(change.model);
  }
  const key = [warehouse.project.name, change.model, day, change.days].join();
  const untouched = untouchedInputs.get(key) ?? (await inputWith([]));
  untouchedInputs.set(key, untouched);
  const withOneLess: string[][] = [];
  for (const omitted of change.culprits.length > 1 ? change.edits : []) {
    withOneLess.push(await inputWith(change.edits.filter((edit) => edit !== omitted)));
  }

  return async () => {
    const input = await warehouse.inputChecksums(change.model);
    const changedRows = countChanged(untouched, input);
    const isFault = change.culprits.length > 0;
    if (isFault && changedRows === 0) return { changedRows, problem: "the fault does not reach the model" };
    if (withOneLess.some((other) => countChanged(other, input) === 0)) {
      return { changedRows, problem: "one fault hides the other" };
    }
    if (!isFault && !change.altersInput && changedRows > 0) {
      return { changedRows, problem: "the harmless change alters the model's input" };
    }
    return { changedRows };
  };
}
