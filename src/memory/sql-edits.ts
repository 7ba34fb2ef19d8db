import { memoize } from "es-toolkit";
import type { Parser } from "../sql/parse.ts";
import { type Baseline, type Catalog, snapshotIn, sqlStoredAt } from "./baseline.ts";
import type { Difference } from "./rules/differences.ts";
import { type SqlEdit, sqlDifferenceOf, sqlEditOf } from "./rules/sql-changes.ts";
import { SqlReader } from "./rules/sql-reader.ts";
import type { Evidence } from "./rules/verdict.ts";
import type { World } from "./rules/world.ts";

/** The SQL that has been edited since some baselines. Each edit is compared once, however many memories it concerns. */
export class SqlEdits {
  /** Tables whose key a comparison needed, and did not find. */
  readonly keyless = new Set<string>();
  /** It must be set before `evidenceFor` is called on a baseline that has edits. Loading it is costly. */
  parser: Parser | undefined;
  readonly #catalog: Catalog;
  readonly #edits = new Map<string, SqlEdit | undefined>();

  constructor(catalog: Catalog, parser?: Parser) {
    this.#catalog = catalog;
    this.parser = parser;
  }

  #editOf(baseline: Baseline, urn: string): SqlEdit | undefined {
    const [entry, sighting] = [baseline[urn], this.#catalog.survey.sightings.get(urn)];
    if (!entry || !sighting?.snapshot.sql || entry.fingerprint === sighting.fingerprint) return undefined;
    const key = `${entry.fingerprint} ${entry.compiledAt}`;
    if (!this.#edits.has(key)) {
      const [was, storedAt] = [snapshotIn(baseline, urn, this.#catalog), sqlStoredAt(sighting)];
      this.#edits.set(key, was && sqlEditOf(was, sighting.snapshot, [entry.compiledAt ?? storedAt, storedAt]));
    }
    return this.#edits.get(key);
  }

  anyIn(baseline: Baseline): boolean {
    return Object.keys(baseline).some((urn) => this.#editOf(baseline, urn));
  }

  readonly #readerOf = memoize((world: World) => {
    if (!this.parser) throw new Error("The SQL parser has not been loaded");
    const reader = new SqlReader(this.parser, world, this.keyless);
    return {
      reader,
      compare: memoize((edit: SqlEdit) => memoize((table: string) => sqlDifferenceOf(edit, table, reader))),
    };
  });

  evidenceFor(baseline: Baseline, world: World): Evidence["sql"] {
    if (!this.anyIn(baseline)) return undefined;
    const { reader, compare } = this.#readerOf(world);
    const differenceIn = (holder: string, table: string): Difference | undefined => {
      const edit = this.#editOf(baseline, holder);
      return edit && compare(edit)(table);
    };
    return { reader, differenceIn };
  }
}
