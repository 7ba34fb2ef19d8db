import { isEqual } from "es-toolkit";
import { digest } from "../base/digest.ts";
import type { DocumentInfo, Entity, GlobalTags, PropertyAssignment } from "./aspects.ts";
import { ABSENT, type Proposal } from "./proposals.ts";

export interface Wording {
  title: string;
  text: string;
}

/** What DataHub should show for one entity. It describes a state, so it can be applied late, twice, or as a repair. */
export interface Intent {
  urn: string;
  /** What to do if the entity is missing. `once` creates it, but not again after someone has deleted it. */
  create: "always" | "once" | "never";
  /** Whole aspects that belong to Vigil. */
  aspects?: Record<string, object>;
  /** Aspects that are written only when the entity is created, so that people can edit them afterwards. */
  initial?: Record<string, object>;
  /** For each of Vigil's tags, whether the entity should have it. Other tags are left alone. */
  tags?: Record<string, boolean>;
  /** The values of Vigil's structured properties. An empty list removes one. Other properties are left alone. */
  properties?: Record<string, (string | number)[]>;
  /** A document's own wording, and any notice to show instead. If someone has edited the text, the whole intent is skipped. */
  claim?: Wording & { notice?: Wording; draft?: boolean };
  /** The status to resolve an incident with. Its other fields stay, and so does the status of one that is already resolved. */
  resolution?: object;
  /** The table that an incident is on. Any write to the incident would make GMS's hook create that table again. */
  table?: string;
  /** Hard-deletes the entity after the writes above. If Vigil lacks the privilege to delete, those writes remain. */
  remove?: boolean;
  /** Hard-deletes the entity before any rewrite, because DataHub keeps the earlier versions of its aspects. */
  eraseHistory?: boolean;
  /** Timeseries values. A retry repeats their timestamps, so it overwrites and does not duplicate. */
  timeseries?: { aspect: string; value: object }[];
}

/** This custom property holds the digest of Vigil's notice, to tell the notice from a text that someone has edited. */
const NOTICE_MARK = "vigil.notice";

/** Trims text, and collapses each run of whitespace to one space. */
export function squeeze(text: string): string {
  return text.trim().replace(/\s+/g, " ");
}

/** Whether a document now says what was claimed, holds Vigil's notice, or says something else. */
export function wordingOf(info: DocumentInfo, claim: NonNullable<Intent["claim"]>): "claim" | "notice" | "edited" {
  if (info.contents.text === claim.text) return "claim";
  const text = squeeze(info.contents.text);
  if (text === squeeze(claim.text)) return "claim";
  const ours =
    info.customProperties?.[NOTICE_MARK] === digest(text) || (claim.notice && text === squeeze(claim.notice.text));
  return ours ? "notice" : "edited";
}

function reworded(info: DocumentInfo, claim: NonNullable<Intent["claim"]>): DocumentInfo {
  const { notice } = claim;
  if (!notice && wordingOf(info, claim) === "claim") return info;
  const { [NOTICE_MARK]: _, ...others } = info.customProperties ?? {};
  const { title, text } = notice ?? claim;
  return {
    ...info,
    title,
    contents: { ...info.contents, text },
    status: { ...info.status, state: notice || claim.draft ? "UNPUBLISHED" : "PUBLISHED" },
    customProperties: notice ? { ...others, [NOTICE_MARK]: digest(squeeze(text)) } : others,
  };
}

/** Tags are rewritten under a version condition, since 1.6's patch merges other people's entries that share a URN. */
function retagged(current: GlobalTags | undefined, wanted: Record<string, boolean>): GlobalTags | undefined {
  const kept = (current?.tags ?? []).filter(({ tag }) => wanted[tag] !== false);
  const added = Object.keys(wanted).filter((urn) => wanted[urn] && !kept.some(({ tag }) => tag === urn));
  const tags = [...kept, ...added.map((tag) => ({ tag }))];
  return current || tags.length > 0 ? { ...current, tags } : undefined;
}

/** Properties are patched, since a read hides values whose definition is soft-deleted and a rewrite would lose them. */
function propertyProposals({ urn, properties = {} }: Intent, entity: Entity | undefined): Proposal[] {
  const current = entity?.aspects.structuredProperties?.properties;
  const changed = Object.entries(properties)
    .map(
      ([propertyUrn, values]): PropertyAssignment => ({
        propertyUrn,
        values: values.map((value) => (typeof value === "number" ? { double: value } : { string: value })),
      }),
    )
    .filter(
      ({ propertyUrn, values }) =>
        !isEqual(values, current?.find((found) => found.propertyUrn === propertyUrn)?.values ?? []),
    );
  if (changed.length === 0) return [];
  const target = { urn, aspect: "structuredProperties" };
  if (!current) return [{ ...target, value: { properties: changed }, ifVersion: ABSENT }];
  const entries = Object.fromEntries(
    changed.map((entry) => [entry.propertyUrn, entry.values.length > 0 ? entry : null]),
  );
  return [{ ...target, list: "properties", key: "propertyUrn", entries }];
}

/** GMS may fill in defaults, so a stored aspect is right if it holds everything that was written. */
function containsAll(stored: unknown, written: unknown): boolean {
  if (typeof written !== "object" || written === null || typeof stored !== "object" || stored === null)
    return stored === written;
  if (Array.isArray(written) && written.length !== (stored as unknown[]).length) return false;
  return Object.entries(written).every(([key, value]) => containsAll((stored as Record<string, unknown>)[key], value));
}

/** The aspects that must be read before an intent can be compared with its entity. */
export function aspectsRead(intent: Intent): string[] {
  const shared = [
    intent.tags && "globalTags",
    intent.properties && "structuredProperties",
    intent.claim && "documentInfo",
    intent.resolution && "incidentInfo",
  ];
  return [...Object.keys(intent.aspects ?? {}), ...shared.filter((name) => name !== undefined)];
}

/** Whether to write an intent at all. Not if it would create an entity against its `create` rule, or overwrite an edit. */
export function applies(intent: Intent, entity: Entity | undefined, publishedBefore: boolean): boolean {
  if (!entity) return intent.create === "always" || (intent.create === "once" && !publishedBefore);
  const info = entity.aspects.documentInfo;
  return !intent.claim || (info !== undefined && wordingOf(info, intent.claim) !== "edited");
}

/** The writes that make an entity match an intent, each conditional on the version that was read. Check `applies` first. */
export function proposalsFor(intent: Intent, entity: Entity | undefined): Proposal[] {
  const wanted: Record<string, object | undefined> = { ...(entity ? {} : intent.initial), ...intent.aspects };
  const info = (wanted.documentInfo ?? entity?.aspects.documentInfo) as DocumentInfo | undefined;
  if (intent.claim && info) wanted.documentInfo = reworded(info, intent.claim);
  const incident = (wanted.incidentInfo ?? entity?.aspects.incidentInfo) as { status?: { state: string } } | undefined;
  if (intent.resolution && incident && incident.status?.state !== "RESOLVED")
    wanted.incidentInfo = { ...incident, status: intent.resolution };
  if (intent.tags) wanted.globalTags = retagged(entity?.aspects.globalTags, intent.tags);
  const upserts = Object.entries(wanted)
    .filter(([aspect, value]) => value && !containsAll(entity?.aspects[aspect], value))
    .map(([aspect, value]) => ({
      urn: intent.urn,
      aspect,
      value,
      ifVersion: entity?.stamps[aspect]?.version ?? ABSENT,
    }));
  const proposals = [...upserts, ...propertyProposals(intent, entity)];
  if (!intent.claim || proposals.length === 0 || upserts.some(({ aspect }) => aspect === "documentInfo"))
    return proposals;
  // Without this, a tag would land on a text edited since the read, or bring back a document deleted since.
  return [...proposals, ...fenceFor({ ...intent, aspects: { documentInfo: info as DocumentInfo } }, entity)];
}

/** Conditional rewrites of an intent's own aspects. They change nothing, but fail their batch if someone else has written since. */
export function fenceFor({ urn, aspects = {} }: Intent, entity: Entity | undefined): Proposal[] {
  return Object.entries(aspects).map(([aspect, value]) => ({
    urn,
    aspect,
    value,
    ifVersion: entity?.stamps[aspect]?.version ?? ABSENT,
  }));
}
