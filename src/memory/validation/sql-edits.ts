import { memoize } from "es-toolkit";
import type { Parser } from "../../sql/parse.ts";
import type { CatalogView } from "../rules/catalog-view.ts";
import type { Difference } from "../rules/differences.ts";
import { type SqlEdit, sqlDifferenceOf, sqlEditOf } from "../rules/sql-changes.ts";
import { SqlReader } from "../rules/sql-reader.ts";
import type { Evidence } from "../rules/verdict.ts";
import { type Baseline, type SnapshotSources, snapshotIn, sqlStoredAt } from "./baseline.ts";

/** The SQL that has been edited since some baselines. Each edit is compared once, however many memories it concerns. */
export class SqlEdits {
  /** Tables whose key a comparison needed, and did not find. */
  readonly keyless = new Set<string>();
  /** It must be set before `evidenceFor` is called on a baseline that has edits. Loading it is costly. */
  parser: Parser | undefined;
  readonly #sources: SnapshotSources;
  readonly #edits = new Map<string, SqlEdit | undefined>();

  constructor(sources: SnapshotSources, parser?: Parser) {
    this.#sources = sources;
    this.parser = parser;
  }

  #editOf(baseline: Baseline, urn: string): SqlEdit | undefined {
    const [entry, state] = [baseline[urn], this.#sources.catalog.states.get(urn)];
    if (!entry || !state?.snapshot.sql || entry.fingerprint === state.fingerprint) return undefined;
    const key = `${entry.fingerprint} ${entry.compiledAt}`;
    if (!this.#edits.has(key)) {
      const [was, storedAt] = [snapshotIn(baseline, urn, this.#sources), sqlStoredAt(state)];
      this.#edits.set(key, was && sqlEditOf(was, state.snapshot, [entry.compiledAt ?? storedAt, storedAt]));
    }
    return this.#edits.get(key);
  }

  anyIn(baseline: Baseline): boolean {
    return Object.keys(baseline).some((urn) => this.#editOf(baseline, urn));
  }

  readonly #readerOf = memoize((view: CatalogView) => {
    if (!this.parser) throw new Error("The SQL parser has not been loaded");
    const reader = new SqlReader(this.parser, view, this.keyless);
    return {
      reader,
      compare: memoize((edit: SqlEdit) => memoize((table: string) => sqlDifferenceOf(edit, table, reader))),
    };
  });

  evidenceFor(baseline: Baseline, view: CatalogView): Evidence["sql"] {
    if (!this.anyIn(baseline)) return undefined;
    const { reader, compare } = this.#readerOf(view);
    const differenceIn = (holder: string, table: string): Difference | undefined => {
      const edit = this.#editOf(baseline, holder);
      return edit && compare(edit)(table);
    };
    return { reader, differenceIn, isEdited: (holder) => this.#editOf(baseline, holder) !== undefined };
  }
}
