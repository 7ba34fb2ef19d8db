import { isEqual, range } from "es-toolkit";
import { column, definition, entry, owners, STAMP, schema, table, terms, upstreams } from "../support/catalog.ts";

// A model of the catalog, and an oracle: what each memory's status must be, by the documented rules and none of Vigil's code.

const BASELINE = { id: "INT", quantity: "INT", label: "VARCHAR(50)" };
const WIDE = "VARCHAR(200)";
const MEANING = "What it meant at first.";
/** DataHub keeps 20 versions of an aspect, and a change that has left them cannot be seen. */
const MAX_CHANGES = 18;

const isBroken = ({ columns }, name) => columns[name] !== BASELINE[name] && columns[name] !== WIDE;

/** `countUndone` counts a break that has since been undone, which only Timeline reveals. */
function statusOf({ on, name }, countUndone) {
  const names = name ? [name] : Object.keys(BASELINE);
  const broken = (each) => isBroken(on, each) || (countUndone && on.everBroken.has(each));
  if (on.removed || on.deleted || names.some(broken)) return "EXPIRED";
  const { input } = on;
  const doubted =
    on.deprecated ||
    names.some((each) => on.columns[each] === WIDE) ||
    (!name && on.term && on.term.meaning !== MEANING) ||
    (input && (input.removed || input.deleted || Object.keys(BASELINE).some((each) => isBroken(input, each))));
  return doubted ? "SUSPECT" : "VALID";
}

function changeColumns(one, changes) {
  one.columns = Object.fromEntries(Object.entries({ ...one.columns, ...changes }).filter(([, type]) => type));
  for (const name of Object.keys(BASELINE)) if (isBroken(one, name)) one.everBroken.add(name);
  return [entry(one.urn, "schemaMetadata", schema(one.columns))];
}

/** Each changes the model and returns what to write. Most undo themselves when they come up again. */
const CHANGES = {
  drop: (one) => changeColumns(one, { quantity: one.columns.quantity ? null : "INT" }),
  dropAndUndo: (one) => [...changeColumns(one, { label: null }), ...changeColumns(one, { label: BASELINE.label })],
  retype: (one) => changeColumns(one, { id: one.columns.id === "INT" ? "TEXT" : "INT" }),
  widen: (one) => changeColumns(one, { label: one.columns.label === WIDE ? BASELINE.label : WIDE }),
  addColumn: (one, n) => changeColumns(one, { [`added_${n}`]: "INT" }),
  describe: (one, n) => [entry(one.urn, "editableDatasetProperties", { description: `Edit ${n}` })],
  softDelete(one) {
    one.removed = !one.removed;
    return [entry(one.urn, "status", { removed: one.removed })];
  },
  deprecate(one) {
    one.deprecated = !one.deprecated;
    return [entry(one.urn, "deprecation", { deprecated: one.deprecated, note: "", actor: STAMP.actor })];
  },
  changeOwner(one, n) {
    one.owner = `urn:li:corpGroup:team${n}`;
    return [entry(one.urn, "ownership", owners(one.owner))];
  },
  redefine({ term }, n) {
    if (!term) return [];
    term.meaning = term.meaning === MEANING ? `Meaning ${n}.` : MEANING;
    return [entry(term.urn, "glossaryTermInfo", definition(term.meaning))];
  },
};

// Weighted towards changes that leave a memory able to change again.
const WEIGHTS = { drop: 1, dropAndUndo: 1, retype: 1, widen: 4, addColumn: 2, describe: 2 };
const KINDS = Object.keys(CHANGES).flatMap((kind) => Array(WEIGHTS[kind] ?? 6).fill(kind));

export class Catalog {
  tables = [];
  /** Each has a `timeline`: what was true of it from each moment on. */
  memories = [];
  #gms;
  #changes = 0;

  constructor(gms) {
    this.#gms = gms;
  }

  /** Adds a table, and returns the memories to record on it: one on all of it, and one on each of two columns. */
  addTable({ input, withTerm } = {}) {
    const n = this.tables.length;
    const [urn, owner] = [table(`shop.t${n}`), "urn:li:corpGroup:first"];
    const term = withTerm ? { urn: `urn:li:glossaryTerm:term${n}`, meaning: MEANING } : undefined;
    const on = { urn, owner, input, term, columns: BASELINE, everBroken: new Set(), changes: 0 };
    this.tables.push(on);
    this.#gms.ingest([
      entry(urn, "schemaMetadata", schema(BASELINE)),
      entry(urn, "ownership", owners(owner)),
      ...(input ? [entry(urn, "upstreamLineage", upstreams(input.urn))] : []),
      ...(term ? [entry(term.urn, "glossaryTermInfo", definition(MEANING))] : []),
      ...(term ? [entry(urn, "glossaryTerms", terms(term.urn))] : []),
    ]);
    return [undefined, "quantity", "label"].map((name) => ({ on, name, dependency: name ? column(urn, name) : urn }));
  }

  /** Every second table is built from the one before it, and every third has a glossary term. */
  addTables(count) {
    return range(count).flatMap((n) =>
      this.addTable({ input: n % 2 ? this.tables.at(-1) : undefined, withTerm: n % 3 === 0 }),
    );
  }

  follow(memory, urn) {
    this.memories.push({ ...memory, urn, timeline: [] });
    this.#note(0);
  }

  /** `kind` is a name, or a number in [0, 1) that picks one. */
  change(one, kind) {
    if (one.deleted || one.changes >= MAX_CHANGES) return;
    const time = Date.now();
    const entries = CHANGES[KINDS[Math.floor(kind * KINDS.length)] ?? kind](one, ++this.#changes);
    for (const each of entries) this.#gms.ingest([each]);
    one.changes += entries.length;
    this.#note(time);
  }

  hardDelete(one) {
    const time = Date.now();
    Object.assign(one, { deleted: true, owner: undefined });
    this.#gms.delete(one.urn);
    this.#note(time);
  }

  get changes() {
    return this.#changes;
  }

  #note(time) {
    for (const memory of this.memories) {
      const truth = {
        status: statusOf(memory, true),
        statusIgnoringUndone: statusOf(memory, false),
        owner: memory.on.owner,
      };
      if (!isEqual(memory.timeline.at(-1)?.truth, truth)) memory.timeline.push({ time, truth });
    }
  }
}
