import { inspect } from "node:util";
import { deserialize, serialize } from "node:v8";
import type { MessagePort, Worker } from "node:worker_threads";
import { createBirpc } from "birpc";
import { isPrimitive, mapValues, pickBy } from "es-toolkit";
import { messageOf, TimedOutError, UnavailableError } from "../base/errors.ts";

type Functions<Table> = { [Name in keyof Table]: (...args: never[]) => unknown };

/** Calls one of a table's functions on another thread. */
export type RemoteCall<Table extends Functions<Table>> = <Name extends keyof Table & string>(
  name: Name,
  ...args: Parameters<Table[Name]>
) => Promise<Awaited<ReturnType<Table[Name]>>>;

/** Structured cloning drops an error's class and its fields, such as Postgres's `code`, so errors travel as this. */
interface PlainError {
  timedOut: boolean;
  fields: { name: string; message: string; stack?: string };
}

export type Settled = { value: unknown } | { error: PlainError };

const isPlainData = (value: unknown): boolean =>
  Array.isArray(value) ? value.every(isPlainData) : isPrimitive(value) && typeof value !== "symbol";

/** Anything at all can be thrown. */
export function failed(thrown: unknown): Settled {
  const error =
    thrown instanceof Error ? thrown : new Error(typeof thrown === "object" ? inspect(thrown) : String(thrown));
  const fields = { ...pickBy(error, isPlainData), name: error.name, message: messageOf(error), stack: error.stack };
  return { error: { timedOut: error instanceof TimedOutError, fields } };
}

export function unwrap(settled: Settled): unknown {
  if ("value" in settled) return settled.value;
  const { timedOut, fields } = settled.error;
  // The name decides, because a package may bring its own copy of Vigil, whose UnavailableError is another class.
  const ErrorClass = timedOut ? TimedOutError : fields.name === "UnavailableError" ? UnavailableError : Error;
  throw Object.assign(new ErrorClass(fields.message), fields);
}

/** Serves `local` on a port, and calls the other side's functions. V8's serializer keeps a Buffer a Buffer. */
export function connect<Remote extends Functions<Remote>, Local extends Functions<Local>>(
  port: MessagePort | Worker,
  local: Local,
): { call: RemoteCall<Remote>; close(reason: Error): void } {
  type Wire = Record<string, (args: Uint8Array) => Promise<Uint8Array>>;
  const served: Wire = mapValues(
    local as Record<string, (...args: never[]) => unknown>,
    (serve) => async (args: Uint8Array) => {
      try {
        return serialize({ value: await serve(...(deserialize(args) as never[])) });
      } catch (error) {
        return serialize(failed(error));
      }
    },
  );
  const rpc = createBirpc<Wire, Wire>(served, {
    post: (message) => port.postMessage(message),
    on: (listener) => void port.on("message", listener),
    off: (listener) => void port.off("message", listener),
    // Runs and transactions have deadlines of their own.
    timeout: -1,
  });
  return {
    call: async (name, ...args) => unwrap(deserialize(await rpc.$call(name as string, serialize(args)))) as never,
    close: (reason) => rpc.$close(reason),
  };
}
