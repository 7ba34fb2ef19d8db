import { AsyncLocalStorage } from "node:async_hooks";

/**
 * The signal of the handler's run that the calling code is part of. The clients of GMS, the ledger and the warehouses
 * all read it, so a run that has timed out stops at its next call without every function passing the signal on.
 */
export const currentSignal = new AsyncLocalStorage<AbortSignal | undefined>();
