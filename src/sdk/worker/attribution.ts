// Keeps track of whose code is running on this thread, so that a stray error or a busy loop fails only its own run.

import { AsyncLocalStorage, createHook } from "node:async_hooks";
import type { Logger } from "../../base/log.ts";
import { SLOTS } from "../messages.ts";

interface Scope {
  invocation: number;
  onStrayError(error: unknown): void;
}

/** Timers, sockets and promises inherit the scope of the code that made them. */
const scopes = new AsyncLocalStorage<Scope>();

export interface Attribution {
  /** Calls a user's code. An error that escapes it fails the call, or is logged if the call is over. */
  run<Result>(invocation: number, log: Logger, call: () => Result): Promise<Awaited<Result>>;
  currentInvocation(): number | undefined;
}

export function startAttribution(shared: Int32Array, threadLog: Logger): Attribution {
  let lastEntered: Scope | undefined;
  const enter = (): void => {
    lastEntered = scopes.getStore();
    Atomics.store(shared, SLOTS.invocation, lastEntered?.invocation ?? 0);
  };
  createHook({ before: enter }).enable();

  const onStrayError = (err: unknown): void => {
    // Node has already left a microtask's scope when it reports the microtask's error.
    const scope = scopes.getStore() ?? lastEntered;
    if (scope) scope.onStrayError(err);
    else threadLog.error({ err }, "an error escaped from a handler");
  };
  process.on("uncaughtException", onStrayError).on("unhandledRejection", onStrayError);

  async function start<Result>(call: () => Result): Promise<Awaited<Result>> {
    enter();
    Atomics.store(shared, SLOTS.starting, 1);
    let result: Result;
    try {
      result = call();
    } finally {
      Atomics.store(shared, SLOTS.starting, 0);
    }
    return await result;
  }

  return {
    currentInvocation: () => scopes.getStore()?.invocation,
    run<Result>(invocation: number, log: Logger, call: () => Result) {
      let over = false;
      return new Promise<Awaited<Result>>((resolve, reject) => {
        const fail = (err: unknown): void => {
          if (over) log.error({ err }, "an error escaped from a handler after it had returned");
          over = true;
          reject(err);
        };
        scopes.run({ invocation, onStrayError: fail }, () => start(call)).then(resolve, reject);
      }).finally(() => {
        over = true;
      });
    },
  };
}
