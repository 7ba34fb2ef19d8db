import { AsyncLocalStorage } from "node:async_hooks";
import pTimeout from "p-timeout";
import type { Sql } from "../../ledger/ledger.ts";
import type { Context, MemoryOperation } from "../context.ts";
import type { ContextCalls, SqlId } from "../context-calls.ts";
import type { RemoteCall } from "../rpc.ts";

type Call = RemoteCall<ContextCalls>;

let lastId = 0;
const sqlIds = new WeakMap<Sql, SqlId>();
const transactionBodies = new Map<number, () => Promise<void>>();

function idOf(sql: Sql): SqlId {
  const id = sqlIds.get(sql);
  if (id === undefined) throw new TypeError("the first argument must be the context's ledger, or a transaction's sql");
  return id;
}

function sqlFor(call: Call, id: SqlId, afterCommit: Sql["afterCommit"]): Sql {
  const sql: Sql = { query: (text, values) => call("query", id, text, values), afterCommit };
  sqlIds.set(sql, id);
  return sql;
}

/** The daemon calls this once it has begun the transaction, and commits if it resolves. */
export async function runTransaction(id: number): Promise<void> {
  await transactionBodies.get(id)?.();
}

/** The body's result and its error stay on this thread, so they need not be plain data. */
async function transaction<Result>(call: Call, body: (sql: Sql) => Promise<Result>): Promise<Result> {
  const id = ++lastId;
  const actions: (() => void)[] = [];
  const sql = sqlFor(call, id, (action) => actions.push(action));
  let result: Result | undefined;
  let failure: { error: unknown } | undefined;
  const runBody = async (): Promise<void> => {
    try {
      result = await body(sql);
    } catch (error) {
      failure = { error };
      throw error;
    }
  };
  transactionBodies.set(id, AsyncLocalStorage.bind(runBody));
  await call("transaction", id)
    .catch((error: unknown) => Promise.reject(failure ? failure.error : error))
    .finally(() => transactionBodies.delete(id));
  for (const action of actions) action();
  return result as Result;
}

function datahubFor(call: Call): Context["datahub"] {
  return {
    async read(urns, aspects, signal) {
      const wanted = new Map([...urns].map((urn) => [urn, typeof aspects === "function" ? aspects(urn) : aspects]));
      return pTimeout(call("read", wanted), { milliseconds: Number.POSITIVE_INFINITY, signal });
    },
    readVersion: (urn, aspect, row) => call("readVersion", urn, aspect, row),
    schemaTimeline: (dataset, after) => call("schemaTimeline", dataset, after),
    async *scroll(type, aspects, query) {
      const id = ++lastId;
      for (;;) {
        const page = await call("nextPage", id, type, aspects, query);
        if (!page) return;
        yield page;
      }
    },
    graph: {
      neighbours: (urns, direction) => call("neighbours", urns, direction),
      assertions: (datasets) => call("assertions", datasets),
    },
  };
}

/** The parts of the public context that forward their calls to the daemon. */
export function remoteServices(
  call: Call,
  memoryOperations: MemoryOperation[],
): Omit<Context, "config" | "log" | "dryRun"> {
  const memories = memoryOperations.map((name) => [name, (input: unknown) => call("memories", name, input)]);
  return {
    datahub: datahubFor(call),
    ledger: Object.assign(
      sqlFor(call, null, (action) => action()),
      { transaction: <Result>(body: (sql: Sql) => Promise<Result>) => transaction(call, body) },
    ),
    outbox: {
      stage: async (sql, entries, delayMs) => call("stage", idOf(sql), entries, delayMs),
      discard: async (sql, keys) => call("discard", idOf(sql), keys),
    },
    work: {
      mark: async (sql, handler, keys, options) => call("mark", idOf(sql), handler, [...keys], options?.delayMs),
      runLater: async (sql, handler, keys, delayMs) => call("runLater", idOf(sql), handler, keys, delayMs),
    },
    memories: Object.fromEntries(memories),
  };
}
