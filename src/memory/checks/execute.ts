import { chunk } from "es-toolkit";
import { nameOf } from "../../datahub/urn.ts";
import { loadParser } from "../../sql/parse.ts";
import type { Layout } from "../../warehouse/engine.ts";
import { type FailedRead, type Failure, missingConnection, type Warehouses } from "../../warehouse/warehouses.ts";
import { comparisonSql, rangeOf } from "./comparison.ts";
import type { Check } from "./model.ts";
import { compileCheck, notAllowed } from "./query.ts";

/** Postgres allows 1,664 columns in a result. */
const CHECKS_PER_STATEMENT = 1000;

interface Unknown {
  outcome: "unknown";
  why: string;
  failure: Failure;
}

/** All that Vigil learns from a run. `at` is when it began. */
export type CheckRun = { at: number } & ({ outcome: "pass" | "fail" } | Unknown);

const unknown = (why: string, failure: Failure = "permanent"): Unknown => ({ outcome: "unknown", why, failure });

const unanswered = ({ unprobed, failure, error }: FailedRead): Unknown => unknown(error ?? unprobed.why, failure);

/** Runs checks, and looks each table up in its warehouse once. */
export class CheckRunner {
  readonly #warehouses: Warehouses;
  readonly #layouts = new Map<string, Layout | Unknown>();

  constructor(warehouses: Warehouses) {
    this.#warehouses = warehouses;
  }

  async #describe(urn: string): Promise<Layout | Unknown> {
    const read = await this.#warehouses.read(urn, (engine, table) => engine.describe(table));
    if ("unprobed" in read) return unanswered(read);
    if (!read.value) return unknown(`the warehouse has no table ${nameOf(urn)} that Vigil may see`);
    return read.value.restricted
      ? unknown(`row-level security may hide rows of ${nameOf(urn)} from Vigil`)
      : read.value;
  }

  /** Whether each check passes. The settings and the rules may have changed since they were recorded. */
  async #compare(checks: Check[], signal: AbortSignal | undefined): Promise<boolean[] | Unknown> {
    const { sql, tables } = checks[0] as Check;
    const first = tables[0] as string;
    const connection = this.#warehouses.connectionOf(first);
    if (!connection) return unknown(missingConnection(first).why);
    if (!connection.settings.allow_checks) return unknown(notAllowed(connection));
    if (tables.some((urn) => this.#warehouses.connectionOf(urn) !== connection))
      return unknown("its tables are not all on one warehouse connection");
    const compiled = compileCheck(await loadParser(), sql, connection.kind, tables);
    if ("why" in compiled) return unknown(compiled.why);

    return connection.checks(async () => {
      if (signal?.aborted) return unknown("other checks kept the warehouse busy", "transient");
      for (const urn of compiled.tables) {
        const layout = this.#layouts.get(urn) ?? (await this.#describe(urn));
        this.#layouts.set(urn, layout);
        if ("outcome" in layout) return layout;
      }
      const query = compiled.bound((urn) => (this.#layouts.get(urn) as Layout).path);
      const read = await this.#warehouses.read(first, (engine) =>
        engine.query(comparisonSql(query, checks.map(rangeOf), engine.dialect), connection.settings.time_zone),
      );
      if ("unprobed" in read) return unanswered(read);
      return checks.map((_, at) => Number(read.value[0]?.[at]) === 1);
    });
  }

  /**
   * Runs checks that have the same query, in one statement. A failure of the warehouse is an outcome too. Once `signal`
   * has aborted, a query that is still waiting for its turn is not sent.
   */
  async run(checks: Check[], signal?: AbortSignal): Promise<CheckRun[]> {
    const runs: CheckRun[] = [];
    for (const some of chunk(checks, CHECKS_PER_STATEMENT)) {
      const at = Date.now();
      const passed = await this.#compare(some, signal);
      runs.push(
        ...some.map(
          (_, n): CheckRun => ("why" in passed ? { at, ...passed } : { at, outcome: passed[n] ? "pass" : "fail" }),
        ),
      );
    }
    return runs;
  }
}
