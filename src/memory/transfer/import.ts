import { chunk, uniq } from "es-toolkit";
import { retryOnConflict } from "../../base/conflict.ts";
import { InputError } from "../../base/errors.ts";
import { isLive } from "../../datahub/aspects.ts";
import type { Services } from "../../services.ts";
import type { Imported } from "../api.ts";
import { withDocument } from "../documents.ts";
import { claimOf, type Memory, memoryStatus, successorOf, withdrawal } from "../model.ts";
import { rebuild } from "../rebuild.ts";
import { record } from "../recording/record.ts";
import { latestOf, superseding } from "../recording/supersession.ts";
import type { Snapshot } from "../rules/snapshot.ts";
import { saveAndPublish } from "../save.ts";
import { forgottenAmong } from "../store/forgotten.ts";
import { claimedSuccessorsOf, loadMemories, revisionsOf, unsupersededAmong, withClaims } from "../store/memories.ts";
import { insertSnapshots, loadSnapshots } from "../store/snapshots.ts";
import { stamped } from "../validation/assess.ts";
import { CatalogReader } from "../validation/catalog-reader.ts";
import { Validation } from "../validation/validation.ts";
import { snapshotEntry } from "../write-back.ts";
import { resolveClaims } from "./import-claims.ts";
import { atLine, type ImportFile, parseImport } from "./import-lines.ts";

const PAGE = 200;

const HELD = "It was exported with a doubt that this installation cannot check, so it waits for someone to restore it";

type Line = ImportFile["exported"][number];

/** Finds the snapshots that a file has lost along with some of its lines. Without one, a change would go unseen. */
async function completeSnapshots({ ledger, datahub }: Services, { exported, snapshots }: ImportFile): Promise<void> {
  const missing = exported.flatMap(({ line, memory }) =>
    Object.entries(memory.baseline).flatMap(([urn, { fingerprint }]) =>
      snapshots.has(fingerprint) ? [] : { line, urn, fingerprint },
    ),
  );
  const saved = await loadSnapshots(ledger, uniq(missing.map(({ fingerprint }) => fingerprint)));
  const unsaved = missing.filter(({ fingerprint }) => !saved.has(fingerprint));
  const catalog = new CatalogReader(datahub);
  await catalog.read(unsaved.map(({ urn }) => urn));
  for (const { line, urn, fingerprint } of unsaved) {
    const state = catalog.states.get(urn);
    if (state?.fingerprint !== fingerprint)
      throw atLine(
        line,
        new InputError(
          `no line holds its snapshot of ${urn}: choose memories with export's filters, not by removing lines`,
        ),
      );
    snapshots.set(fingerprint, state.snapshot);
  }
}

/** Sorts out the lines that the ledger has already, under any URN, and those that cannot be memories here. */
async function newAmong(
  services: Services,
  lines: Line[],
  inFile: ReadonlySet<string>,
): Promise<{ fresh: Memory[]; skipped: Imported["skipped"] }> {
  const { ledger, datahub } = services;
  const urns = lines.map(({ memory }) => memory.urn);
  // DataHub may hold a later verdict, or a tombstone, that the ledger has lost.
  const before = await revisionsOf(ledger, urns);
  await rebuild(
    services,
    urns.filter((urn) => !before.has(urn)),
  );
  const [known, forgotten, twins, documents] = await Promise.all([
    revisionsOf(ledger, urns),
    forgottenAmong(ledger, urns),
    withClaims(
      ledger,
      lines.map(({ memory }) => claimOf(memory)),
    ),
    datahub.read(
      urns.filter((urn) => !before.has(urn)),
      ["documentInfo", "status"],
    ),
  ]);
  const claimed = new Set(twins.filter(({ urn }) => !inFile.has(urn)).map(({ claim }) => claim));
  const obstacleTo = (memory: Memory): string | undefined => {
    const document = documents.get(memory.urn);
    if (forgotten.has(memory.urn)) return "it has been forgotten here";
    if (memory.origin === "adopted" && !isLive(document)) return "it is an adopted document that this DataHub lacks";
    return withDocument(memory, document, false) === "edited" ? "its document here says something else" : undefined;
  };
  const sorted = lines
    .filter(({ memory }) => !known.has(memory.urn) && !claimed.has(claimOf(memory)))
    .map((each) => ({ ...each, reason: obstacleTo(each.memory) }));
  return {
    fresh: sorted.filter(({ reason }) => !reason).map(({ memory }) => memory),
    skipped: sorted.flatMap(({ line, memory, reason }) => (reason ? { line, urn: memory.urn, reason } : [])),
  };
}

/** Judges memories against the baselines that they came with, and saves them. None comes out VALID unless it came so. */
async function saveExported(services: Services, memories: Memory[], snapshots: ImportFile["snapshots"]): Promise<void> {
  const { ledger, outbox, config } = services;
  if (memories.length === 0) return;
  const fingerprints = new Set(
    memories.flatMap(({ baseline }) => Object.values(baseline).map((entry) => entry.fingerprint)),
  );
  const needed = new Map(
    [...fingerprints].filter((id) => snapshots.has(id)).map((id) => [id, snapshots.get(id) as Snapshot]),
  );
  await ledger.transaction(async (sql) => {
    const added = await insertSnapshots(sql, needed);
    await outbox.stage(
      sql,
      added.map((id) => snapshotEntry(id, needed.get(id) as Snapshot)),
    );
  });
  const validation = new Validation(services, "retrace");
  const judged = await validation.judge(memories);
  if (validation.failure) throw validation.failure;
  const now = Date.now();
  const revisions = memories.map((given, at) => {
    const memory = judged[at] as Memory;
    const isLifted = memoryStatus(memory) === "VALID" && memoryStatus(given) !== "VALID";
    const findings = isLifted ? [withdrawal(memory, "withdrawn", HELD, config.datahub.actor, now)] : memory.findings;
    return { memory: stamped(given, { ...memory, findings }, now), action: "imported" as const };
  });
  await saveAndPublish(services, revisions, validation);
}

/** A correction that only the file knows, or only the ledger, holds for the other's copy too, or both would be served. */
async function carrySupersessions(services: Services, lines: Line[]): Promise<void> {
  const { ledger, config } = services;
  if (lines.length === 0) return;
  const successors = await claimedSuccessorsOf(
    ledger,
    lines.map(({ memory }) => memory.urn),
  );
  for (const { memory } of lines) if (memory.supersedes) successors.set(memory.supersedes, memory.urn);
  for (const { memory } of lines) {
    const successor = successorOf(memory);
    if (successor) successors.set(memory.urn, successor);
  }
  for (const urn of await unsupersededAmong(ledger, [...successors.keys()])) {
    const successor = successors.get(urn) as string;
    await retryOnConflict(async () => {
      const [[stored], [next]] = [await loadMemories(ledger, [urn]), await loadMemories(ledger, [successor])];
      if (!stored || successorOf(stored.memory)) return;
      // Here the correction may have gone the other way, and one of the two must stand.
      if (next && (await latestOf(ledger, next.memory))?.urn === urn) return;
      await saveAndPublish(services, [superseding(stored, successor, config.datahub.actor)]);
    });
  }
}

/** Checks every line before it writes anything. If an outage stops it part-way, importing the file again finishes it. */
export async function importMemories(services: Services, text: string): Promise<Imported> {
  const file = parseImport(text);
  await completeSnapshots(services, file);
  const { claims, skipped } = await resolveClaims(services, file.claims);

  const inFile = new Set(file.exported.map(({ memory }) => memory.urn));
  let imported = 0;
  for (const lines of chunk(file.exported, PAGE)) {
    await retryOnConflict(async () => {
      const page = await newAmong(services, lines, inFile);
      await saveExported(services, page.fresh, file.snapshots);
      imported += page.fresh.length;
      skipped.push(...page.skipped);
    });
  }
  await carrySupersessions(services, file.exported);
  for (const claim of claims) if ((await record(services, claim, { imports: true })).created) imported++;
  return { imported, existing: file.exported.length + file.claims.length - imported - skipped.length, skipped };
}
