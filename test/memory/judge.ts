import { newMemory } from "../../src/memory/model.ts";
import { assess, judged } from "../../src/memory/validation/assess.ts";
import { CatalogReader } from "../../src/memory/validation/catalog-reader.ts";
import { SqlEdits } from "../../src/memory/validation/sql-edits.ts";
import { parser } from "../sql/support.ts";
import { schema, user } from "../support/catalog.ts";

// Runs the verdict rules on a catalog that is a plain object, from URN to aspects.

export function readerOf(entities, known = entities, time = 0) {
  const catalog = new CatalogReader(undefined);
  const stamps = (aspects) =>
    Object.fromEntries(Object.keys(aspects).map((name) => [name, { version: "1", time, actor: user("etl") }]));
  const read = new Map(
    Object.entries(entities).map(([urn, aspects]) => [urn, { urn, aspects, stamps: stamps(aspects) }]),
  );
  catalog.see([...Object.keys(known), ...read.keys()], read);
  return catalog;
}

/** Records a memory on the catalog, then judges it after each change in turn. A change may have a date, `at`. */
export function judge(start, dependency, changes) {
  const [entities, snapshots] = [structuredClone(start), new Map()];
  let memory = newMemory({ urn: "urn:li:document:m", dependsOn: [dependency], recordedBy: user("recorder") }, 0);
  for (const change of [() => {}, ...changes]) {
    change(entities);
    const catalog = readerOf(entities, start, Date.parse(change.at ?? "2026-03-01"));
    for (const { fingerprint, snapshot } of catalog.states.values()) snapshots.set(fingerprint, snapshot);
    const [history, sql] = [{ since: () => [], failures: new Map() }, new SqlEdits({ catalog, snapshots }, parser)];
    const facts = { catalog, snapshots, history, sql, doubts: new Map(), now: 0 };
    memory = judged(memory, assess(memory, facts), facts);
  }
  return memory;
}

export const set = (urn, aspect, value) => (c) => Object.assign(c[urn], { [aspect]: { ...c[urn][aspect], ...value } });
export const fields = (urn, edit) => (c) =>
  set(urn, "schemaMetadata", { fields: edit(c[urn].schemaMetadata.fields) })(c);
export const drop = (urn, name) => fields(urn, (all) => all.filter((field) => field.fieldPath !== name));
export const add = (urn, added) => fields(urn, (all) => [...all, ...schema(added).fields]);
export const edit = (urn, name, change) =>
  fields(urn, (all) => all.map((field) => (field.fieldPath === name ? { ...field, ...change } : field)));
export const erase = (urn) => (c) => delete c[urn];
