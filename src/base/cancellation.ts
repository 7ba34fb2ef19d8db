import { AsyncLocalStorage } from "node:async_hooks";

/**
 * The abort signal of the handler run that is executing the current code. The clients of GMS, the ledger and the
 * warehouses all read it, so a run that has timed out stops at its next call, and no function needs to pass it on.
 */
export const currentSignal = new AsyncLocalStorage<AbortSignal | undefined>();

export type Pause = () => Promise<void>;

/** By the signal of a run that has a low priority, what it must wait for before it takes each next step. */
export const pauses = new WeakMap<AbortSignal, Pause>();

/** Lets more urgent work go first, if the current run has a low priority. Never call it while holding a lock. */
export function pauseIfAsked(): Promise<void> | undefined {
  const signal = currentSignal.getStore();
  return signal && pauses.get(signal)?.();
}
