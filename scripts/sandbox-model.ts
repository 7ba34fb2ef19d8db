import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { mapValues, uniq } from "es-toolkit";
import { parse } from "yaml";
import type { Model, Relationship } from "../src/sandbox/model/registry.ts";
import { type Annotations, type Declaration, type PdlField, type PdlType, PRIMITIVES, parsePdl } from "./pdl.ts";

// Rewrites the sandbox's table of names and types from a clone of DataHub: npx tsx scripts/sandbox-model.ts CLONE

const [TAG, OLDER_TAG] = ["v1.6.0.15", "v1.5.0"];
const OUTPUT = new URL("../src/sandbox/model/model.json", import.meta.url);
const FOLDERS = ["metadata-models/src/main/pegasus", "li-utils/src/main/pegasus"];
const REGISTRY = "metadata-models/src/main/resources/entity-registry.yml";

type Declarations = Map<string, Declaration>;

const clone = process.argv[2];
if (!clone) throw new Error("Name a clone of DataHub's repository.");
const git = (...args: string[]): string => execFileSync("git", ["-C", clone, ...args], { encoding: "utf8" });
const short = (name: string): string => name.replace(/^com\.linkedin\./, "");
const nameIn = (annotation: unknown): string | undefined => (annotation as { name?: string } | undefined)?.name;

function readDeclarations(tag: string): Declarations {
  const paths = git("ls-tree", "-r", "--name-only", tag, ...FOLDERS).split("\n");
  return new Map(paths.flatMap((path) => (path.endsWith(".pdl") ? [...parsePdl(git("show", `${tag}:${path}`))] : [])));
}

/** Each entity type's aspects, its key first. GMS merges those of its registry file with those of the snapshots. */
function readEntities(tag: string, declarations: Declarations): Record<string, string[]> {
  const listed: { name: string; keyAspect: string; aspects?: string[] }[] = parse(
    git("show", `${tag}:${REGISTRY}`),
  ).entities;
  const entities = Object.fromEntries(
    listed.map(({ name, keyAspect, aspects }) => [name, [keyAspect, ...(aspects ?? [])]]),
  );
  for (const snapshot of declarations.values()) {
    const entity = snapshot.annotations.Entity as { name: string; keyAspect: string } | undefined;
    if (!entity || snapshot.kind !== "record") continue;
    const list = snapshot.fields.find(({ name }) => name === "aspects")?.type as { array: string };
    const { union } = (declarations.get(list.array) as { type: PdlType }).type as { union: [unknown, string][] };
    const aspects = union.flatMap(([, record]) => nameIn(declarations.get(record)?.annotations.Aspect) ?? []);
    entities[entity.name] = [entity.keyAspect, ...(entities[entity.name] ?? []), ...aspects];
  }
  return mapValues(entities, uniq);
}

const declarations = readDeclarations(TAG);
const entities = readEntities(TAG, declarations);
const model: Model = { entities: {}, aspects: {}, records: {}, enums: {}, unions: {} };

function declarationOf(name: string): Declaration {
  const declaration = declarations.get(name);
  if (!declaration) throw new Error(`No schema declares ${name}.`);
  return declaration;
}

function fieldsOf(name: string): PdlField[] {
  const record = declarationOf(name);
  return record.kind === "record" ? [...record.includes.flatMap(fieldsOf), ...record.fields] : [];
}

/** The key under which JSON holds a union's member that has no alias. */
function memberKey(type: PdlType): string {
  if (typeof type !== "string") return Object.keys(type)[0] as string;
  const declaration = declarations.get(type);
  return declaration?.kind === "typeref" ? memberKey(declaration.type) : type;
}

function urnType(annotations: Annotations): string {
  const rule = annotations["validate.com.linkedin.common.validator.TypedUrnValidator"] as { entityType?: string };
  return rule?.entityType && rule.entityType in entities ? `urn:${rule.entityType}` : "urn:";
}

/** Adds a type to the model, and returns how a field refers to it. A union with no name is named after its place. */
function addType(type: PdlType, place: string): string {
  if (typeof type !== "string") {
    if ("array" in type) return `${addType(type.array, place)}[]`;
    if ("map" in type) return `${addType(type.map, place)}{}`;
    const members = type.union.map(([alias, member]) => [
      alias ?? memberKey(member),
      addType(member, `${place}.member`),
    ]);
    model.unions[place] = Object.fromEntries(members);
    return place;
  }
  if (PRIMITIVES.has(type)) return type;
  const [declaration, name] = [declarationOf(type), short(type)];
  if (declaration.kind === "typeref") {
    return type.endsWith("Urn") ? urnType(declaration.annotations) : addType(declaration.type, name);
  }
  if (declaration.kind === "enum") model.enums[name] = declaration.symbols;
  else if (!model.records[name]) {
    const fields: Record<string, string> = {};
    model.records[name] = fields;
    for (const field of fieldsOf(type)) {
      fields[field.name] = addType(field.type, `${name}.${field.name}`) + (field.optional ? "?" : "");
    }
  }
  return name;
}

/** An annotation on an outer field overrides one further in, so the first that is found for a path counts. */
function findRelationships(type: PdlType, path: string[], within: string[], found: Map<string, unknown>): void {
  if (typeof type !== "string") {
    if ("array" in type) findRelationships(type.array, path, within, found);
    return;
  }
  if (PRIMITIVES.has(type) || within.includes(type)) return;
  for (const { name, type: inner, annotations } of fieldsOf(type)) {
    const annotation = (annotations.Relationship ?? {}) as Annotations;
    for (const [below, rule] of nameIn(annotation) ? [["", annotation] as const] : Object.entries(annotation)) {
      const steps = [...path, name, ...below.split("/").filter((step) => step && step !== "*")];
      if (!found.has(steps.join("."))) found.set(steps.join("."), rule);
    }
    findRelationships(inner, [...path, name], [...within, type], found);
  }
}

function relationshipsOf(record: string): Relationship[] {
  const found = new Map<string, unknown>();
  findRelationships(record, [], [], found);
  return [...found].flatMap(([path, rule]): Relationship[] => {
    const { name, entityTypes = [], isLineage, isUpstream } = rule as Annotations & { entityTypes?: string[] };
    const lineage = isLineage !== "true" ? undefined : isUpstream === "false" ? "DOWNSTREAM" : "UPSTREAM";
    return name ? [{ path, name: String(name), targets: entityTypes, lineage }] : [];
  });
}

const used = new Set(Object.values(entities).flat());
for (const [record, { annotations }] of declarations) {
  const aspect = annotations.Aspect as { name: string; type?: string } | undefined;
  if (!aspect || !used.has(aspect.name)) continue;
  const relationships = relationshipsOf(record);
  model.aspects[aspect.name] = {
    record: addType(record, record),
    ...(aspect.type === "timeseries" && { timeseries: true }),
    ...(relationships.length > 0 && { relationships }),
  };
}
const older = readEntities(OLDER_TAG, readDeclarations(OLDER_TAG));
model.entities = mapValues(entities, (aspects, type) =>
  aspects.map((name) => (older[type]?.includes(name) ? name : `+${name}`)),
);

const sections = Object.entries(model).map(([section, entries]: [string, object]) => {
  const lines = Object.entries(entries).map(([name, entry]) => `    "${name}": ${JSON.stringify(entry)}`);
  return `  "${section}": {\n${lines.sort().join(",\n")}\n  }`;
});
writeFileSync(OUTPUT, `{\n${sections.join(",\n")}\n}\n`);
