import { getHeapStatistics } from "node:v8";
import { InputError } from "./errors.ts";

// A process that runs out of heap dies with all its other work. So an input that is within its limit, but too large for
// the heap that this process was given, is refused.

/** The rest is for the process's other work, and for garbage. */
const USABLE_SHARE = 0.8;

export const megabytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)} MB`;

function tooLarge(what: string, heap: number): InputError {
  return new InputError(`${what} needs more than the ${megabytes(heap)} of heap that it has`, {
    remedy: "give it more memory, with NODE_OPTIONS=--max-old-space-size=MEGABYTES",
  });
}

/** Throws if the heap could not hold this many bytes. `what` names a process and its task, as the subject of a sentence. */
export function requireHeapFor(bytes: number, what: string): void {
  const { heap_size_limit: limit } = getHeapStatistics();
  if (bytes > USABLE_SHARE * limit) throw tooLarge(what, limit);
}

/** Throws if the heap is nearly full. It is for a task that grows by steps to a size that is not known beforehand. */
export function requireFreeHeap(what: string): void {
  requireHeapFor(getHeapStatistics().used_heap_size, what);
}
