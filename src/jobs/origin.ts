import { AsyncLocalStorage } from "node:async_hooks";

/** The event that caused the work now running. Work that it makes due inherits it, so logs follow it to the write. */
export const currentOrigin = new AsyncLocalStorage<string | undefined>();
