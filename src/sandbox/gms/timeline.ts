import { differenceBy, maxBy } from "es-toolkit";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, type Mode, valuesAt } from "../model/registry.ts";
import { partsOf, typeOf } from "../model/urn.ts";
import { type ChangeEvent, fieldUrn, GRADES, type Grade, pairFields, schemaEvents } from "./schema-events.ts";
import type { Row, Store } from "./store.ts";

const WEEK_MS = 7 * 24 * 3600 * 1000;
const CATEGORIES = `DOCUMENTATION GLOSSARY_TERM OWNER TECHNICAL_SCHEMA TAG DOMAIN DEPRECATION LIFECYCLE RUN PARENT
  STRUCTURED_PROPERTY BUSINESS_ATTRIBUTE RELATED_ENTITIES`.split(/\s+/);

type Differ = (urn: string, before: Aspect | undefined, after: Aspect) => ChangeEvent[];

function textEvents(entityUrn: string, label: string, old: unknown, now: unknown): ChangeEvent[] {
  if (old === now) return [];
  const [operation, description] =
    old === undefined
      ? (["ADD", `${label} for '${entityUrn}' has been added: '${now}'.`] as const)
      : now === undefined
        ? (["REMOVE", `${label} for '${entityUrn}' has been removed: '${old}'.`] as const)
        : (["MODIFY", `${label} of '${entityUrn}' has been changed from '${old}' to '${now}'.`] as const);
  return [{ entityUrn, category: "DOCUMENTATION", operation, semVerChange: "MINOR", description }];
}

const descriptionEvents: Differ = (urn, before, after) =>
  textEvents(urn, "Documentation", before?.description, after.description).map((event) => {
    return { ...event, parameters: { description: after.description ?? before?.description } };
  });

const columnDescriptionEvents: Differ = (urn, before, after) =>
  pairFields(before, after).flatMap(([old, now]) => {
    const fieldPath = (now ?? old)?.fieldPath ?? "";
    const parameters = { fieldPath, parentUrn: urn, description: now?.description ?? old?.description };
    return textEvents(fieldUrn(urn, fieldPath), "Documentation", old?.description, now?.description).map((event) => {
      return { ...event, parameters, semVerChange: event.operation === "MODIFY" ? "PATCH" : "MINOR" };
    });
  });

/** Events for the elements that joined or left a list. */
function listEvents(
  field: string,
  describe: (element: Aspect, verb: "added" | "removed", urn: string) => Omit<Partial<ChangeEvent>, "operation">,
): Differ {
  return (urn, before, after) => {
    const [olds, news] = [valuesAt(before, field) as Aspect[], valuesAt(after, field) as Aspect[]];
    const identity = (element: Aspect): string => JSON.stringify(describe(element, "added", urn).parameters);
    const common = { entityUrn: urn, semVerChange: "MINOR" };
    return [
      ...differenceBy(olds, news, identity).map((e) => ({
        ...common,
        operation: "REMOVE",
        ...describe(e, "removed", urn),
      })),
      ...differenceBy(news, olds, identity).map((e) => ({ ...common, operation: "ADD", ...describe(e, "added", urn) })),
    ] as ChangeEvent[];
  };
}

function labelEvents(category: string, field: string, key: string, noun: "Tag" | "Term"): Differ {
  return listEvents(field, (element, verb, urn) => {
    const modifier = String(element[key]);
    const description = `${noun} '${partsOf(modifier)[0]}' ${verb} ${verb === "added" ? "to" : "from"} entity '${urn}'.`;
    return { category, modifier, parameters: { [`${noun.toLowerCase()}Urn`]: modifier }, description };
  });
}

/** Rows of the entity type, the category asked for, the aspect compared, and how. */
function coverage(mode: Mode): [type: string, category: string, aspectName: string, differ: Differ][] {
  const ownerEvents = listEvents("owners", ({ owner, type, typeUrn }, verb, urn) => ({
    category: mode === "1.6" ? "OWNERSHIP" : "OWNER",
    modifier: String(owner),
    parameters: { ownerUrn: owner, ownerType: type, ownerTypeUrn: typeUrn },
    description: `'${partsOf(String(owner))[0]}' ${verb} as a \`${type}\` of '${urn}'.`,
  }));
  const termEvents: Differ = (urn, before, after) => [
    ...(mode === "1.6" && after.name !== undefined ? textEvents(urn, "Name", before?.name, after.name) : []),
    ...textEvents(urn, "Documentation", before?.definition, after.definition),
  ];
  return [
    ["dataset", "TECHNICAL_SCHEMA", "schemaMetadata", schemaEvents],
    ["dataset", "DOCUMENTATION", "schemaMetadata", columnDescriptionEvents],
    ["dataset", "DOCUMENTATION", "datasetProperties", descriptionEvents],
    ["dataset", "DOCUMENTATION", "editableDatasetProperties", descriptionEvents],
    ["dataset", "TAG", "globalTags", labelEvents("TAG", "tags", "tag", "Tag")],
    ["dataset", "GLOSSARY_TERM", "glossaryTerms", labelEvents("GLOSSARY_TERM", "terms", "urn", "Term")],
    ["dataset", "OWNER", "ownership", ownerEvents],
    ["glossaryTerm", "DOCUMENTATION", "glossaryTermInfo", termEvents],
    ["glossaryTerm", "OWNER", "ownership", ownerEvents],
    ["domain", "OWNER", "ownership", ownerEvents],
    ["dataProduct", "OWNER", "ownership", ownerEvents],
  ];
}

function parseCategory(text: string, mode: Mode): string {
  const name = text.trim().toUpperCase();
  if (mode === "1.6" && name === "OWNERSHIP") return "OWNER";
  if (CATEGORIES.includes(name) || (mode === "1.6" && /^(APPLICATION|ASSET_MEMBERSHIP)$/.test(name))) return name;
  throw new Refusal("internal", `No change category ${name}`);
}

/** Each aspect's row number at a moment. The latest row is 0, and an older one has its version's number. */
function versionStamp(history: Map<string, Row[]>, time: number): string {
  const stamps = [...history].flatMap(([name, rows]) => {
    const row = rows.findLast(({ auditStamp }) => auditStamp.time <= time);
    return row ? [`${name}:${row === rows.at(-1) ? 0 : row.systemMetadata.version}`] : [];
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
  const served = ["dataset", "glossaryTerm", "document", ...(store.mode === "1.6" ? ["domain", "dataProduct"] : [])];
  if (!served.includes(typeOf(urn))) throw new Refusal("internal", `Entity Type ${typeOf(urn)} not supported`);
  const end = endTime || Date.now();
  const start = startTime === -1 ? end - WEEK_MS : startTime;
  const history = store.history(urn) ?? new Map<string, Row[]>();

  const moments = new Map<number, { actor: string; changeEvents: ChangeEvent[] }>();
  for (const [type, category, aspectName, differ] of coverage(store.mode)) {
    if (type !== typeOf(urn) || !wanted.includes(category)) continue;
    const rows = history.get(aspectName) ?? [];
    for (const [index, { value, auditStamp }] of rows.entries()) {
      if (auditStamp.time < start || auditStamp.time > end) continue;
      const moment = moments.get(auditStamp.time) ?? { actor: auditStamp.actor, changeEvents: [] };
      // The oldest retained version has no predecessor, so everything in it looks new.
      moment.changeEvents.push(...differ(urn, rows[index - 1]?.value, value));
      moments.set(auditStamp.time, moment);
    }
  }

  let version: number[] | undefined;
  return [...moments]
    .sort(([a], [b]) => a - b)
    .flatMap(([timestamp, moment]) => {
      const semVerChange = maxBy(moment.changeEvents, (event) => GRADES.indexOf(event.semVerChange))?.semVerChange;
      version = version ? bump(version, semVerChange ?? "NONE") : [0, 0, 0];
      if (!semVerChange) return [];
      const semVer = `${version.join(".")}-computed`;
      return [{ timestamp, semVer, semVerChange, versionStamp: versionStamp(history, timestamp), ...moment }];
    });
}
