import { differenceBy, lowerFirst, union } from "es-toolkit";
import { atLeast } from "../model/modes.ts";
import { Refusal } from "../model/refusal.ts";
import { type Aspect, type Mode, valuesAt } from "../model/registry.ts";
import { partsOf } from "../model/urn.ts";
import { type ChangeEvent, fieldUrn, pairFields } from "./schema-events.ts";

// Timeline's events for every category but the technical schema.

export type Differ = (urn: string, before: Aspect | undefined, after: Aspect) => ChangeEvent[];

export function textEvents(entityUrn: string, label: string, old: unknown, now: unknown): ChangeEvent[] {
  if (old === now) return [];
  const [operation, description] =
    old === undefined
      ? (["ADD", `${label} for '${entityUrn}' has been added: '${now}'.`] as const)
      : now === undefined
        ? (["REMOVE", `${label} for '${entityUrn}' has been removed: '${old}'.`] as const)
        : (["MODIFY", `${label} of '${entityUrn}' has been changed from '${old}' to '${now}'.`] as const);
  return [{ entityUrn, category: "DOCUMENTATION", operation, semVerChange: "MINOR", description }];
}

export const descriptionEvents: Differ = (urn, before, after) =>
  textEvents(urn, "Documentation", before?.description, after.description).map((event) => {
    return { ...event, parameters: { description: after.description ?? before?.description } };
  });

export const columnDescriptionEvents: Differ = (urn, before, after) =>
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
    const identity = (element: Aspect): string => {
      const { modifier, parameters } = describe(element, "added", urn);
      return [modifier, parameters?.ownerType, parameters?.ownerTypeUrn].join(" ");
    };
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

/** 1.6 says where an association came from, as JSON text. */
function sourceOf(association: Aspect, mode: Mode): object {
  const [details = {}] = valuesAt(association, "attribution.sourceDetail");
  return atLeast(mode, "1.6") ? { sourceDetails: JSON.stringify(details) } : {};
}

const LABELS = {
  Tag: { category: "TAG", list: "tags", key: "tag" },
  Term: { category: "GLOSSARY_TERM", list: "terms", key: "urn" },
  Domain: { category: "DOMAIN", list: "domains", key: undefined },
};

export function labelEvents(noun: keyof typeof LABELS, mode: Mode): Differ {
  const { category, list, key } = LABELS[noun];
  return listEvents(list, (element, verb, urn) => {
    const modifier = String(key ? element[key] : element);
    const description = `${noun} '${partsOf(modifier)[0]}' ${verb} ${verb === "added" ? "to" : "from"} entity '${urn}'.`;
    const parameters = {
      [`${lowerFirst(noun)}Urn`]: modifier,
      context: element.context ?? "{}",
      ...sourceOf(element, mode),
    };
    return { category, modifier, parameters, description };
  });
}

export function ownerEvents(mode: Mode): Differ {
  return listEvents("owners", (element, verb, urn) => ({
    category: atLeast(mode, "1.6") ? "OWNERSHIP" : "OWNER",
    modifier: String(element.owner),
    parameters: {
      ownerUrn: element.owner,
      ownerType: element.type,
      ownerTypeUrn: element.typeUrn,
      ...sourceOf(element, mode),
    },
    description: `'${partsOf(String(element.owner))[0]}' ${verb} as a \`${element.type}\` of '${urn}'.`,
  }));
}

export const linkEvents: Differ = listEvents("elements", ({ url, description }, verb, urn) => ({
  category: "DOCUMENTATION",
  modifier: String(url),
  description: `Institutional Memory '${url}' with documentation of '${urn}' has been ${verb}: '${description}'`,
}));

/** Applies a comparison to each column that people edited: to its whole entry, or to one field of it. */
export function editedColumnEvents(differ: Differ, field?: string): Differ {
  return (urn, before, after) => {
    const byPath = (aspect?: Aspect): Map<string, Aspect | undefined> => {
      const columns = valuesAt(aspect, "editableSchemaFieldInfo") as Aspect[];
      return new Map(columns.map((column) => [String(column.fieldPath), field ? (column[field] as Aspect) : column]));
    };
    const [olds, news] = [byPath(before), byPath(after)];
    return union([...olds.keys()], [...news.keys()]).flatMap((fieldPath) =>
      differ(fieldUrn(urn, fieldPath), olds.get(fieldPath), news.get(fieldPath) ?? {}).map((event) => {
        const parameters = { ...event.parameters, sourceDetails: undefined, fieldPath, parentUrn: urn };
        return { modifier: fieldPath, ...event, parameters };
      }),
    );
  };
}

/** GMS cannot serialise its own events for a document, so it answers 400 whenever there is one. */
export const documentEvents: Differ = (_, before, after) => {
  const textOf = (info: Aspect): string => JSON.stringify([info.title, info.contents]);
  if (before && textOf(before) === textOf(after)) return [];
  throw new Refusal("argument", "Invalid JSON format: the audit stamp of a document's event cannot be serialised");
};
