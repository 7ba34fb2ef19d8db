import type { Aspects } from "../datahub/aspects.ts";
import type { Sandbox } from "../sandbox/server.ts";

// What someone who opened DataHub would see. It is read from GMS's own store, not from Vigil.

export interface ShownDocument {
  urn: string;
  title: string | undefined;
  published: boolean;
  related: string[];
  status: string | undefined;
  reason: string | undefined;
  escalateTo: string[];
  tags: string[];
}

export interface ShownTable {
  urn: string;
  tags: string[];
  notes: string[];
  /** Each incident's state. */
  incidents: string[];
  /** The latest result of each assertion that has one. */
  guards: { type: string; result: string; evidence: Record<string, string> }[];
}

/** A report, and every table of its pipeline. */
export interface ShownPipeline {
  report: ShownDocument;
  tables: ShownTable[];
}

type StoredAspects = Partial<
  Aspects & {
    postInfo: { target?: string; content: { title: string } };
    incidentInfo: { entities: string[]; status: { state: string } };
    assertionInfo: { type: string };
  }
>;
type RunEvent = { asserteeUrn: string; result: { type: string; nativeResults: Record<string, string> } };

const aspectsOf = (gms: Sandbox, urn: string): StoredAspects => (gms.entity(urn) ?? {}) as StoredAspects;
const tagsIn = ({ globalTags }: StoredAspects): string[] =>
  globalTags?.tags.map(({ tag }) => tag.replace("urn:li:tag:", "")) ?? [];

export function shownDocument(gms: Sandbox, urn: string): ShownDocument {
  const aspects = aspectsOf(gms, urn);
  const values = (name: string): string[] =>
    aspects.structuredProperties?.properties
      .find(({ propertyUrn }) => propertyUrn === `urn:li:structuredProperty:vigil.${name}`)
      ?.values.flatMap((value) => ("string" in value ? value.string : [])) ?? [];
  return {
    urn,
    title: aspects.documentInfo?.title,
    published: aspects.documentInfo?.status.state === "PUBLISHED",
    related: aspects.documentInfo?.relatedAssets?.map(({ asset }) => asset) ?? [],
    status: values("status")[0],
    reason: values("reason")[0],
    escalateTo: values("escalateTo"),
    tags: tagsIn(aspects),
  };
}

export function shownTable(gms: Sandbox, urn: string): ShownTable {
  const all = (type: string): StoredAspects[] => gms.urns(type).map((each) => aspectsOf(gms, each));
  return {
    urn,
    tags: tagsIn(aspectsOf(gms, urn)),
    notes: all("post").flatMap(({ postInfo }) => (postInfo?.target === urn ? postInfo.content.title : [])),
    incidents: all("incident").flatMap(({ incidentInfo }) =>
      incidentInfo?.entities.includes(urn) ? incidentInfo.status.state : [],
    ),
    guards: gms.urns("assertion").flatMap((assertion) => {
      const run = gms.timeseries(assertion, "assertionRunEvent").at(-1) as RunEvent | undefined;
      const type = aspectsOf(gms, assertion).assertionInfo?.type ?? "";
      return run?.asserteeUrn === urn ? { type, result: run.result.type, evidence: run.result.nativeResults } : [];
    }),
  };
}

export function shownPipeline(gms: Sandbox, report: string, tables: string[]): ShownPipeline {
  return { report: shownDocument(gms, report), tables: tables.map((urn) => shownTable(gms, urn)) };
}
