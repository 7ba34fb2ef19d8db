import { UnavailableError } from "./errors.ts";

const MAX_RETRIES = 5;

/** Someone else saved a record after we read it, so what we were about to save may rest on older evidence. */
export class StaleRevisionError extends UnavailableError {
  override name = "StaleRevisionError";
}

/** Repeats an attempt that ends in a `StaleRevisionError`. The attempt is told how many conflicts there have been. */
export async function retryOnConflict<Result>(attempt: (conflicts: number) => Promise<Result>): Promise<Result> {
  for (let conflicts = 0; ; conflicts++) {
    try {
      return await attempt(conflicts);
    } catch (error) {
      if (!(error instanceof StaleRevisionError) || conflicts >= MAX_RETRIES) throw error;
    }
  }
}
