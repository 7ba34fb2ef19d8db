import type { Entity } from "../datahub/aspects.ts";
import type { Direction } from "../datahub/graph.ts";
import { validate } from "../events/input.ts";
import type { Sql } from "../ledger/ledger.ts";
import { MEMORY_OPERATIONS } from "../memory/api.ts";
import type { Memories } from "../memory/service.ts";
import type { OutboxEntry } from "../outbox/outbox.ts";
import type { Services } from "../services.ts";
import type { MemoryOperation } from "./context.ts";

/** The parts of the daemon behind the public context. */
export interface HostContext extends Pick<Services, "log" | "datahub" | "outbox" | "ledger" | "work"> {
  dryRun: boolean;
  memories: Pick<Memories, MemoryOperation>;
}

/** The id of an open transaction, or null for the ledger itself. */
export type SqlId = number | null;

/** The public context with plain data for arguments: ids stand for transactions and scrolls. */
export interface ContextCalls {
  read(aspectsByUrn: Map<string, readonly string[]>): Promise<Map<string, Entity>>;
  readVersion: HostContext["datahub"]["readVersion"];
  schemaTimeline: HostContext["datahub"]["schemaTimeline"];
  nextPage(scroll: number, type: string, aspects: readonly string[], query?: string): Promise<Entity[] | undefined>;
  neighbours(urns: string[], direction: Direction): Promise<Map<string, string[]>>;
  assertions(datasets: string[]): Promise<Map<string, string[]>>;
  query(sql: SqlId, text: string, values?: unknown[]): Promise<never[]>;
  transaction(id: number): Promise<void>;
  stage(sql: SqlId, entries: OutboxEntry[], delayMs?: number): Promise<void>;
  discard(sql: SqlId, keys: string[]): Promise<void>;
  mark(sql: SqlId, handler: string, keys: string[], delayMs?: number): Promise<void>;
  runLater(sql: SqlId, handler: string, keys: string[], delayMs: number): Promise<void>;
  memories(operation: MemoryOperation, input: unknown): Promise<unknown>;
}

/** Serves one invocation's calls. `runTransaction` runs a transaction's body on the worker thread. */
export function createContextCalls(
  { datahub, outbox, ledger, work, memories }: HostContext,
  runTransaction: (id: number) => Promise<void>,
): ContextCalls {
  const scrolls = new Map<number, AsyncGenerator<Entity[]>>();
  const transactions = new Map<number, Sql>();
  const sqlOf = (id: SqlId): Sql => {
    const sql = id === null ? ledger : transactions.get(id);
    if (!sql) throw new Error("this transaction has ended");
    return sql;
  };
  return {
    read: (aspectsByUrn) => datahub.read(aspectsByUrn.keys(), (urn) => aspectsByUrn.get(urn) ?? []),
    readVersion: (...args) => datahub.readVersion(...args),
    schemaTimeline: (...args) => datahub.schemaTimeline(...args),
    async nextPage(id, ...args) {
      const pages = scrolls.get(id) ?? datahub.scroll(...args);
      scrolls.set(id, pages);
      return (await pages.next()).value;
    },
    neighbours: (...args) => datahub.graph.neighbours(...args),
    assertions: (datasets) => datahub.graph.assertions(datasets),
    query: (sql, ...args) => sqlOf(sql).query(...args),
    transaction: (id) =>
      ledger
        .transaction((sql) => {
          transactions.set(id, sql);
          return runTransaction(id);
        })
        .finally(() => transactions.delete(id)),
    stage: (sql, ...args) => outbox.stage(sqlOf(sql), ...args),
    discard: (sql, keys) => outbox.discard(sqlOf(sql), keys),
    mark: (sql, handler, keys, delayMs) => work.mark(sqlOf(sql), handler, keys, { delayMs }),
    runLater: (sql, ...args) => work.runLater(sqlOf(sql), ...args),
    memories: (name, input) => memories[name](validate(MEMORY_OPERATIONS[name].input, input) as never),
  };
}
