import { chunk, difference, omit } from "es-toolkit";
import { retryOnConflict } from "../base/conflict.ts";
import { InputError, NotFoundError } from "../base/errors.ts";
import type { AdoptionRule } from "../config/memories.ts";
import { type DocumentInfo, type Entity, isLive } from "../datahub/aspects.ts";
import { wordingOf } from "../datahub/intent.ts";
import { entityOf } from "../datahub/urn.ts";
import { TAGS } from "../datahub/vocabulary.ts";
import type { Services } from "../services.ts";
import type { Input, Output } from "./api.ts";
import { AUDIT_PREFIX } from "./audits.ts";
import { afterEdit } from "./checks/model.ts";
import { commit, type MemoryUpdate } from "./commit.ts";
import { isWithdrawn, type Memory, newMemory, QUEUES, type Stored } from "./model.ts";
import { rebuild } from "./rebuild.ts";
import { dependenciesNamed, problemWith } from "./recording/dependencies.ts";
import { saveAndPublish } from "./save.ts";
import { readShown, SHOWN_ASPECTS, shownStampOf } from "./shown.ts";
import { forgottenAmong } from "./store/forgotten.ts";
import { loadMemories } from "./store/memories.ts";
import { saveSwept } from "./store/sweeps.ts";
import { Validation } from "./validation/validation.ts";
import { summaryOf } from "./views.ts";
import { noticeOf } from "./write-back.ts";

export const DOCUMENT_ASPECTS = [...SHOWN_ASPECTS, "subTypes", "ownership"];

const MAX_ADOPTED_CHARACTERS = 500_000;

const stateOf = (info: DocumentInfo): Memory["document"] =>
  info.status.state === "PUBLISHED" ? "published" : "unpublished";
const assetsOf = (info: DocumentInfo | undefined): string[] => info?.relatedAssets?.map(({ asset }) => asset) ?? [];

/** A memory as its document now stands, or "edited" if that is a new claim. `created`: it was written, and not lost since. */
export function withDocument(memory: Memory, entity: Entity | undefined, created: boolean): Memory | "edited" {
  if (!entity && !created) return memory;
  const info = isLive(entity) ? entity.aspects.documentInfo : undefined;
  if (!info) return { ...memory, document: "deleted" };
  const wording = wordingOf(info, { ...memory, notice: isWithdrawn(memory) ? noticeOf(memory) : undefined });
  if (wording === "edited") return "edited";
  // While the notice is up, or due to go back up, the document's title and state are Vigil's doing.
  if (wording === "notice" || isWithdrawn(memory))
    return memory.document === "deleted" ? { ...memory, document: "published" } : memory;
  return { ...memory, title: info.title ?? "", document: stateOf(info) };
}

/** An edited text is a new claim about the catalog as it is now, so nothing that stood against the old one carries over. */
function edited(memory: Memory, info: DocumentInfo, { catalog }: Validation): Memory {
  const wording = { title: info.title ?? "", text: info.contents.text };
  const assets = assetsOf(info).length > 0 ? assetsOf(info) : memory.dependsOn.map(entityOf);
  const kept = memory.origin === "adopted" ? [] : memory.dependsOn.filter((urn) => !problemWith(urn, catalog.view));
  const others = assets.filter((asset) => !kept.some((urn) => entityOf(urn) === asset));
  const dependsOn = [...kept, ...dependenciesNamed(others, `${wording.title} ${wording.text}`, catalog.view)].sort();
  // With nothing left to rest on it is expired again, but by tag alone: the text is someone's fresh work.
  const resting = dependsOn.length > 0 ? { dependsOn } : { withdraw: false };
  // Mending a typo must not bring a superseded memory back beside its correction. It too is marked by tag alone.
  const findings = memory.findings.filter(({ kind }) => kind === "superseded");
  const marked = findings.length > 0 ? { withdraw: false } : {};
  const claim = { ...omit(afterEdit(memory, Date.now()), ["inferred"]), ...wording, ...resting, ...marked };
  return { ...claim, document: stateOf(info), baseline: {}, findings, dismissed: [] };
}

/** A document as a new memory, or why it cannot be one. */
function adopted(entity: Entity, withdraw: boolean, fallbackOwner: string, { catalog }: Validation): Memory | string {
  const { urn, aspects } = entity;
  const info = aspects.documentInfo;
  if (!info || urn.startsWith(AUDIT_PREFIX)) return `${urn} holds no claim`;
  const [title, text] = [info.title ?? "", info.contents.text];
  if (text.length > MAX_ADOPTED_CHARACTERS) return `${urn} is longer than ${MAX_ADOPTED_CHARACTERS} characters`;
  const dependsOn = dependenciesNamed(assetsOf(info), `${title} ${text}`, catalog.view);
  if (dependsOn.length === 0) return `${urn} has no related asset that exists: relate it to what it is about first`;
  // save_document stamps its documents as ingestion's, and names their author only as an owner.
  const recordedBy =
    aspects.ownership?.owners[0]?.owner ?? (info.created.actor.includes(":__") ? fallbackOwner : info.created.actor);
  return newMemory(
    { urn, title, text, dependsOn, origin: "adopted", withdraw, recordedBy, document: stateOf(info) },
    Date.now(),
  );
}

function tagged({ aspects }: Entity, tag: string): boolean {
  return aspects.globalTags?.tags.some((association) => association.tag === tag) ?? false;
}

function ruleFor(entity: Entity, rules: AdoptionRule[]): AdoptionRule | undefined {
  const { subTypes, documentInfo } = entity.aspects;
  if (entity.urn.startsWith("urn:li:document:vigil-")) return undefined;
  return rules.find(
    ({ tag, subtype, parent }) =>
      (!tag || tagged(entity, tag)) &&
      (!subtype || subTypes?.typeNames.includes(subtype)) &&
      (!parent || documentInfo?.parentDocument?.document === parent),
  );
}

async function judgeAll(validation: Validation, revisions: MemoryUpdate[]): Promise<MemoryUpdate[]> {
  const judged = revisions.length > 0 ? await validation.judge(revisions.map(({ memory }) => memory)) : [];
  return revisions.map((revision, at) => ({ ...revision, memory: judged[at] as Memory }));
}

async function adoptable(
  services: Services,
  strangers: Entity[],
  unfinished: ReadonlyMap<string, unknown>,
): Promise<{ entity: Entity; withdraw: boolean }[]> {
  const urns = strangers.map(({ urn }) => urn);
  if (urns.length === 0) return [];
  const rebuilt = await rebuild(services, urns);
  const forgotten = await forgottenAmong(services.ledger, urns);
  return strangers.flatMap((entity) => {
    const rule = forgotten.has(entity.urn) ? undefined : ruleFor(entity, services.config.memories.adopt);
    // Forgetting takes the tag off, so once that is written, a tag is someone asking again.
    const wanted = rule || (tagged(entity, TAGS.watch) && !unfinished.has(entity.urn));
    return wanted && !rebuilt.has(entity.urn) ? [{ entity, withdraw: rule?.withdraw ?? false }] : [];
  });
}

async function followPage(services: Services, urns: string[]): Promise<void> {
  const { ledger, datahub, outbox, work, config, log } = services;
  const [known, entries] = await Promise.all([loadMemories(ledger, urns), outbox.load(urns)]);
  const states = new Map(entries.map((entry) => [entry.key, entry]));
  const knownUrns = new Set(known.map(({ memory }) => memory.urn));
  const [shown, strangers] = await Promise.all([
    readShown(datahub, [...knownUrns]),
    datahub.read(difference(urns, [...knownUrns]), DOCUMENT_ASPECTS),
  ]);
  const newcomers = await adoptable(services, [...strangers.values()].filter(isLive), states);

  // A document that is gone or says something else may show that DataHub or the ledger was set back, not what a person did.
  const unexpected = known.filter(
    ({ memory }) => !shown.has(memory.urn) || withDocument(memory, shown.get(memory.urn), true) === "edited",
  );
  await outbox.records.verify(unexpected.map(({ memory }) => memory.urn));
  const lost = await outbox.records.lostSince([...knownUrns]);
  await work.mark(ledger, QUEUES.recheck, lost.keys());

  const moved: MemoryUpdate[] = [];
  const edits: [Stored, DocumentInfo][] = [];
  for (const stored of known) {
    const { urn, title, document } = stored.memory;
    const created = !lost.has(urn) && (states.get(urn)?.published ?? true);
    const memory = withDocument(stored.memory, shown.get(urn), created);
    if (memory === "edited") edits.push([stored, shown.get(urn)?.aspects.documentInfo as DocumentInfo]);
    else if (memory.title !== title || memory.document !== document)
      moved.push({ stored, memory, action: "document-changed" });
  }
  const validation = new Validation(services, "retrace");
  await validation.catalog.read([
    ...newcomers.flatMap(({ entity }) => assetsOf(entity.aspects.documentInfo)),
    ...edits.flatMap(([{ memory }, info]) => [...assetsOf(info), ...memory.dependsOn.map(entityOf)]),
  ]);
  const claims = await judgeAll(validation, [
    ...edits.map(
      ([stored, info]): MemoryUpdate => ({ stored, memory: edited(stored.memory, info, validation), action: "edited" }),
    ),
    ...newcomers.flatMap(({ entity, withdraw }): MemoryUpdate[] => {
      const memory = adopted(entity, withdraw, config.datahub.actor, validation);
      if (typeof memory !== "string") return [{ memory, action: "adopted" }];
      log[tagged(entity, TAGS.watch) ? "warn" : "debug"]({ urn: entity.urn, cause: memory }, "cannot adopt a document");
      return [];
    }),
  ]);
  const revisions = [...moved, ...claims];
  if (revisions.length > 0) {
    await ledger.transaction(async (sql) => {
      await commit(services, sql, revisions, validation);
      // Whether or not these won their race, the documents may have moved on since they were read.
      await work.mark(
        sql,
        QUEUES.documents,
        revisions.map(({ memory }) => memory.urn),
      );
    });
  }
  // A revised memory is about to be followed again, with its new entry.
  const revised = new Set(revisions.map(({ memory }) => memory.urn));
  const settled = entries.filter(
    ({ key, published }) => published && knownUrns.has(key) && !lost.has(key) && !revised.has(key),
  );
  const intact = await outbox.repairAgainst(settled, shown);
  await saveSwept(ledger, new Map(intact.map((entry) => [entry.key, shownStampOf(entry, shown)])));
}

/** Brings the ledger in step with some documents: edits, deletions and adoptions. Then repairs what Vigil shows on them. */
export async function followDocuments(services: Services, urns: string[]): Promise<void> {
  for (const page of chunk(urns, 500)) await followPage(services, page);
}

export function adopt(services: Services, { urn, withdraw, by }: Input<"adopt">): Promise<Output<"adopt">> {
  return retryOnConflict(async () => {
    if ((await loadMemories(services.ledger, [urn])).length === 0) await rebuild(services, [urn]);
    const [stored] = await loadMemories(services.ledger, [urn]);
    const entity = (await services.datahub.read([urn], DOCUMENT_ASPECTS)).get(urn);
    if (!isLive(entity)) throw new NotFoundError(`DataHub has no document ${urn}`);
    const validation = new Validation(services, "retrace");
    await validation.catalog.read(assetsOf(entity.aspects.documentInfo));
    const memory = stored
      ? { ...stored.memory, withdraw: withdraw || stored.memory.withdraw }
      : adopted(entity, withdraw, by ?? services.config.datahub.actor, validation);
    if (typeof memory === "string") throw new InputError(memory);
    const [saved] = await saveAndPublish(
      services,
      await judgeAll(validation, [{ stored, memory, action: "adopted", by }]),
      validation,
    );
    return summaryOf(saved as Memory);
  });
}
