import { maxBy } from "es-toolkit";
import { atLeast } from "../model/modes.ts";
import { Refusal } from "../model/refusal.ts";
import type { Mode } from "../model/registry.ts";
import { typeOf } from "../model/urn.ts";
import { type ChangeEvent, GRADES, type Grade, schemaEvents } from "./schema-events.ts";
import { type Row, rowNumberOf, type Store } from "./store.ts";
import {
  columnDescriptionEvents,
  type Differ,
  descriptionEvents,
  documentEvents,
  editedColumnEvents,
  labelEvents,
  linkEvents,
  ownerEvents,
  textEvents,
} from "./timeline-events.ts";

const WEEK_MS = 7 * 24 * 3600 * 1000;
const CATEGORIES = `DOCUMENTATION GLOSSARY_TERM OWNER TECHNICAL_SCHEMA TAG DOMAIN DEPRECATION LIFECYCLE RUN PARENT
  STRUCTURED_PROPERTY BUSINESS_ATTRIBUTE RELATED_ENTITIES`.split(/\s+/);

/** Rows of the entity type, the category asked for, the aspect compared, and how. */
function coverage(mode: Mode): [type: string, category: string, aspectName: string, differ: Differ][] {
  const [owners, tags, terms] = [ownerEvents(mode), labelEvents("Tag", mode), labelEvents("Term", mode)];
  const termEvents: Differ = (urn, before, after) => [
    ...(atLeast(mode, "1.6") && after.name !== undefined ? textEvents(urn, "Name", before?.name, after.name) : []),
    ...textEvents(urn, "Documentation", before?.definition, after.definition),
  ];
  return [
    ["dataset", "TECHNICAL_SCHEMA", "schemaMetadata", schemaEvents],
    ["dataset", "DOCUMENTATION", "schemaMetadata", columnDescriptionEvents],
    ["dataset", "DOCUMENTATION", "datasetProperties", descriptionEvents],
    ["dataset", "DOCUMENTATION", "editableDatasetProperties", descriptionEvents],
    ["dataset", "DOCUMENTATION", "editableSchemaMetadata", editedColumnEvents(descriptionEvents)],
    ["dataset", "DOCUMENTATION", "institutionalMemory", linkEvents],
    ["document", "DOCUMENTATION", "documentInfo", documentEvents],
    ["dataset", "TAG", "globalTags", tags],
    ["dataset", "TAG", "editableSchemaMetadata", editedColumnEvents(tags, "globalTags")],
    ["dataset", "GLOSSARY_TERM", "glossaryTerms", terms],
    ["dataset", "GLOSSARY_TERM", "editableSchemaMetadata", editedColumnEvents(terms, "glossaryTerms")],
    ["dataset", "DOMAIN", "domains", labelEvents("Domain", mode)],
    ["dataset", "OWNER", "ownership", owners],
    ["glossaryTerm", "DOCUMENTATION", "glossaryTermInfo", termEvents],
    ["glossaryTerm", "OWNER", "ownership", owners],
    ["domain", "OWNER", "ownership", owners],
    ["dataProduct", "OWNER", "ownership", owners],
  ];
}

function parseCategory(text: string, mode: Mode): string {
  const name = text.trim().toUpperCase();
  if (atLeast(mode, "1.6") && name === "OWNERSHIP") return "OWNER";
  if (CATEGORIES.includes(name) || (atLeast(mode, "1.6") && /^(APPLICATION|ASSET_MEMBERSHIP)$/.test(name))) return name;
  throw new Refusal("internal", `No change category ${name}`);
}

/** Each aspect's row number at a time. The latest row is 0, and an older one has its own number. */
function versionStamp(history: Map<string, Row[]>, time: number): string {
  const stamps = [...history].flatMap(([name, rows]) => {
    const row = rows.findLast(({ auditStamp }) => auditStamp.time <= time);
    return row ? [`${name}:${row === rows.at(-1) ? 0 : rowNumberOf(row)}`] : [];
  });
  return stamps.sort().join(";");
}

function bump([major = 0, minor = 0, patch = 0]: number[], grade: Grade): number[] {
  if (grade === "MAJOR") return [major + 1, 0, 0];
  return grade === "MINOR" ? [major, minor + 1, 0] : [major, minor, patch + Number(grade === "PATCH")];
}

export function timeline(
  store: Store,
  urn: string,
  categories: string[],
  startTime: number,
  endTime: number,
): object[] {
  const wanted = categories.map((category) => parseCategory(category, store.mode));
  const served = [
    "dataset",
    "glossaryTerm",
    "document",
    ...(atLeast(store.mode, "1.6") ? ["domain", "dataProduct"] : []),
  ];
  if (!served.includes(typeOf(urn))) throw new Refusal("internal", `Entity Type ${typeOf(urn)} not supported`);
  const end = endTime || Date.now();
  const start = startTime === -1 ? end - WEEK_MS : startTime;
  const history = store.history(urn) ?? new Map<string, Row[]>();

  const transactions = new Map<number, { actor: string; changeEvents: ChangeEvent[] }>();
  for (const [type, category, aspectName, differ] of coverage(store.mode)) {
    if (type !== typeOf(urn) || !wanted.includes(category)) continue;
    const rows = history.get(aspectName) ?? [];
    for (const [index, { value, auditStamp }] of rows.entries()) {
      if (auditStamp.time < start || auditStamp.time > end) continue;
      const transaction = transactions.get(auditStamp.time) ?? { actor: auditStamp.actor, changeEvents: [] };
      // The oldest retained version has no predecessor, so everything in it looks new.
      transaction.changeEvents.push(...differ(urn, rows[index - 1]?.value, value));
      transactions.set(auditStamp.time, transaction);
    }
  }

  let version: number[] | undefined;
  return [...transactions]
    .sort(([a], [b]) => a - b)
    .flatMap(([timestamp, transaction]) => {
      const semVerChange = maxBy(transaction.changeEvents, (event) => GRADES.indexOf(event.semVerChange))?.semVerChange;
      version = version ? bump(version, semVerChange ?? "NONE") : [0, 0, 0];
      if (!semVerChange) return [];
      const semVer = `${version.join(".")}-computed`;
      return [{ timestamp, semVer, semVerChange, versionStamp: versionStamp(history, timestamp), ...transaction }];
    });
}
