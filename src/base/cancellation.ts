import { AsyncLocalStorage } from "node:async_hooks";

/**
 * The abort signal of the handler run that is executing the current code. The clients of GMS, the ledger and the
 * warehouses all read it, so a run that has timed out stops at its next call, and no function needs to pass it on.
 */
export const currentSignal = new AsyncLocalStorage<AbortSignal | undefined>();
