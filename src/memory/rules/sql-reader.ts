import { memoize, uniq } from "es-toolkit";
import { datasetsNamed, entityTypeOf, isDbt, parseDatasetUrn } from "../../datahub/urn.ts";
import type { KnownTable } from "../../sql/analysis.ts";
import { dialectsFor } from "../../sql/dialects.ts";
import { hasKey, type Meaning, meaningOf } from "../../sql/equivalence.ts";
import type { Parser } from "../../sql/parse.ts";
import { isRefusal, type Query, type TableRef } from "../../sql/query.ts";
import { datesOf, fullRefreshOf } from "../../sql/rewrite.ts";
import { differOnlyInIncrement, filtersByDate, withReferences } from "../../sql/templates.ts";
import type { CatalogView } from "./catalog-view.ts";
import type { Snapshot, SqlDefinition } from "./snapshot.ts";

/** A version of some SQL that builds a table. */
export interface SqlVersion {
  /** The entity that holds the SQL, as it was at that version. */
  holder: Snapshot;
  statements: string[];
}

export function statementsOf({ authored, compiled }: SqlDefinition): string[] {
  return compiled.length > 0 ? compiled : [withReferences(authored)];
}

/** Reads the SQL of one catalog, in which it finds each table's columns and keys. */
export class SqlReader {
  readonly #parser: Parser;
  readonly #view: CatalogView;
  /** Tables whose key was needed and is not known. They may have tests that have not been read. */
  readonly #keyless: Set<string>;
  readonly #inferring = new Set<string>();

  constructor(parser: Parser, view: CatalogView, keyless: Set<string>) {
    this.#parser = parser;
    this.#view = view;
    this.#keyless = keyless;
  }

  /** One URN for a table and its twins. */
  idOf(urn: string): string {
    return (
      this.#view
        .twinsOf(urn)
        .sort()
        .find((twin) => !isDbt(twin)) ?? urn
    );
  }

  #isKey(table: string, has: (column: string) => boolean): boolean {
    const keys = [...this.#view.liveTwinsOf(table), ...this.#view.testsOf(table)].map(({ key }) => key);
    if (keys.some((key) => key.length > 0 && key.every((name) => has(name.toLowerCase())))) return true;
    for (const twin of this.#view.twinsOf(table)) this.#keyless.add(twin);
    // Lineage can have cycles.
    if (this.#inferring.has(table)) return false;
    this.#inferring.add(table);
    try {
      const meaning = this.current(table);
      return meaning !== undefined && hasKey(meaning, has);
    } finally {
      this.#inferring.delete(table);
    }
  }

  /** The tables that some SQL may name. dbt compiles an ephemeral model, which has no twin, into the models that use it. */
  #candidates(table: string, versions: SqlVersion[]): string[] {
    const inputsOf = (urn: string): string[] => this.#view.inputsOf(urn).map((input) => input.urn);
    const found = new Set([...inputsOf(table), ...versions.flatMap(({ holder }) => holder.inputs)]);
    for (const urn of found) if (isDbt(this.idOf(urn))) for (const input of inputsOf(urn)) found.add(input);
    return [...found].flatMap((urn) => this.#view.twinsOf(urn)).filter((urn) => this.idOf(urn) !== this.idOf(table));
  }

  /**
   * For each version, what each of its statements that write the table computes. It is undefined if one cannot be
   * parsed. All versions are read against the same catalog, so that only their SQL differs.
   */
  meanings(table: string, versions: SqlVersion[]): Meaning[][] | undefined {
    const view = this.#view;
    const [candidates, twins] = [this.#candidates(table, versions), view.twinsOf(table)];
    const resolve = (name: TableRef): KnownTable | undefined => {
      const [id, another] = uniq(datasetsNamed(name, candidates).map((urn) => this.idOf(urn)));
      if (id === undefined || another !== undefined) return undefined;
      const columns =
        view
          .twinsOf(id)
          .map((twin) => view.get(twin)?.columns ?? [])
          .find(({ length }) => length > 0) ?? [];
      return {
        id,
        columns: columns.map(({ name }) => name).filter((name) => !name.includes(".")),
        isKey: (has) => this.#isKey(id, has),
      };
    };
    const isSelf = (name: TableRef): boolean => !resolve(name) && datasetsNamed(name, twins).length > 0;
    const templates = versions.map(({ holder }) => holder.sql?.authored ?? "");
    // Compiled SQL does not show which bounds on dates are the increment's, so dropping them could hide another edit.
    const dropsDates = templates.some(filtersByDate) && differOnlyInIncrement(templates);
    const read = (query: Query, { sql }: Snapshot): Meaning => {
      const compiledIn = dropsDates ? datesOf(query).dates.filter((date) => !sql?.authored.includes(date)) : undefined;
      const full = fullRefreshOf(query, { isSelf, dropsDates: compiledIn });
      return meaningOf(isRefusal(full) ? query : full, resolve);
    };
    // A job can also fill other tables. One that is among its outputs is not a step on the way to this one.
    const writesAnother = ({ target }: Query, { urn, outputs }: Snapshot): boolean =>
      target !== null &&
      urn !== table &&
      entityTypeOf(urn) === "dataJob" &&
      !isSelf(target) &&
      datasetsNamed(target, outputs).length > 0;

    for (const dialect of dialectsFor(parseDatasetUrn(this.idOf(table))?.platform)) {
      const parsed = versions.map(({ statements }) => statements.map((text) => this.#parser.parse(text, dialect)));
      if (parsed.flat().some(isRefusal)) continue;
      try {
        return versions.map(({ holder }, at) =>
          (parsed[at] as Query[]).filter((query) => !writesAnother(query, holder)).map((query) => read(query, holder)),
        );
      } catch (error) {
        // Expressions can nest through hundreds of CTEs, deeper than the stack.
        if (!(error instanceof RangeError)) throw error;
      }
    }
    return undefined;
  }

  /** What a table holds now, if one statement builds all of it. */
  readonly current = memoize((table: string): Meaning | undefined => {
    const [holder] = this.#view.sqlHoldersOf(table);
    if (!holder?.sql || entityTypeOf(holder.urn) === "dataJob") return undefined;
    return this.meanings(table, [{ holder, statements: statementsOf(holder.sql) }])?.[0]?.[0];
  });
}
