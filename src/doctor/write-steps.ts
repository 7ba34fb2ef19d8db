import { isEqual } from "es-toolkit";
import type { Aspects, DocumentInfo } from "../datahub/aspects.ts";
import { ensureDefinitions } from "../datahub/definitions.ts";
import type { Intent } from "../datahub/intent.ts";
import { ConflictError } from "../datahub/refusals.ts";
import { readResources, scrollResources } from "../datahub/resources.ts";
import { isWithdrawn } from "../memory/memory.ts";
import { describe } from "../memory/rules/reasons.ts";
import { loadMemories } from "../memory/store.ts";
import { noticeOf } from "../memory/write-back.ts";
import { NO_SUCH_VERSION } from "./gms-checks.ts";
import { RESOURCE_KIND, type Scratch, schemaWith, scratchProperty } from "./scratch.ts";
import { guardIntents, incidentIntents } from "./scratch-guard.ts";
import type { Trial } from "./trial.ts";

interface Step {
  name: string;
  /** Steps that must have passed. Any other's failure leaves this one worth running. */
  after?: string[];
  fix: string;
  run(trial: Trial): Promise<string>;
}

const WRITE = "look in GMS's log for the cause";
const INDEX = "check that DataHub's MAE consumer is running and not far behind";
const EVENTS = "check that the configured source carries this GMS's change log";

function demand(holds: unknown, failure: string): asserts holds {
  if (!holds) throw new Error(failure);
}

const columnsIn = (schema: unknown): string | undefined =>
  (schema as Aspects["schemaMetadata"] | undefined)?.fields.map(({ fieldPath }) => fieldPath).join();

function claimOf({ entities }: Scratch): { title: string; text: string } {
  const { title = "", contents } = entities.document.aspects.documentInfo as DocumentInfo;
  return { title, text: contents.text };
}

async function subscribe(trial: Trial): Promise<string> {
  const source = await trial.listen();
  await trial.until(
    () => source.health().ready,
    () => `it is not consuming: ${source.health().problem}`,
  );
  return `following the change log through ${source.health().kind === "kafka" ? "Kafka" : "the poll API"}`;
}

async function createTables(trial: Trial): Promise<string> {
  const { source, table } = trial.scratch.entities;
  await trial.create(source, table);
  const read = await trial.datahub.read([source.urn, table.urn], ["schemaMetadata"]);
  trial.createdAt = read.get(table.urn)?.stamps.schemaMetadata?.time ?? 0;
  demand(read.size === 2 && trial.createdAt > 0, "a batch read did not return both tables with their audit stamps");
  return "two created, and read back in one batch";
}

async function refuseStaleWrite({ datahub, scratch }: Trial): Promise<string> {
  const { urn } = scratch.entities.source;
  const stale = { urn, aspect: "schemaMetadata", value: schemaWith("stale"), ifVersion: NO_SUCH_VERSION };
  const refused = await datahub.propose([stale]).then(
    () => false,
    (error: unknown) => error instanceof ConflictError || Promise.reject(error),
  );
  demand(refused, "GMS accepted a write whose version condition was false");
  return "a write on a stale version was refused";
}

async function patchProperties(trial: Trial): Promise<string> {
  const [{ document }, property] = [trial.scratch.entities, scratchProperty()];
  const definition: Intent = { urn: property.urn, create: "always", initial: property.aspects };
  await ensureDefinitions(trial.datahub, [definition], (intents) => trial.publish(...intents));
  // The first value is an upsert and the rest are patches.
  for (const values of [["VALID"], ["EXPIRED"], []]) {
    await trial.publish({ urn: document.urn, create: "never", properties: { [property.urn]: values } });
  }
  return "defined and set, then changed and removed by patch";
}

async function tagAndUntag(trial: Trial): Promise<string> {
  const { source, tag } = trial.scratch.entities;
  await trial.create(tag);
  for (const wanted of [true, false])
    await trial.publish({ urn: source.urn, create: "never", tags: { [tag.urn]: wanted } });
  return "defined, added and removed";
}

async function dropColumn(trial: Trial): Promise<string> {
  const { urn } = trial.scratch.entities.table;
  const { memories } = await trial.shadow();
  trial.memoryUrn = (await memories.record({ ...claimOf(trial.scratch), dependsOn: [urn] })).urn;
  await trial.create({ urn, aspects: { schemaMetadata: schemaWith("id") } });
  return "recorded a memory on a table, then dropped a column";
}

async function hearChange(trial: Trial): Promise<string> {
  await trial.until(
    () => trial.heard.some((change) => columnsIn(change.aspect()) === "id"),
    () => `the change has not arrived (${trial.source?.health().problem ?? "the source reports no problem"})`,
  );
  return "the change arrived and was decoded";
}

async function readTimeline({ datahub, scratch, createdAt }: Trial): Promise<string> {
  const grades = (await datahub.schemaTimeline(scratch.entities.table.urn, createdAt)).map(({ grade }) => grade);
  demand(grades.includes("MAJOR"), `Timeline reported ${grades.join(", ") || "nothing"} for a dropped column`);
  return "graded the change MAJOR";
}

async function readOldVersion({ datahub, scratch }: Trial): Promise<string> {
  const old = await datahub.readVersion(scratch.entities.table.urn, "schemaMetadata", 1);
  demand(columnsIn(old?.aspects.schemaMetadata) === "id,amount", "GMS did not return the schema as it was before");
  return "read the schema as it was";
}

async function expireMemory(trial: Trial): Promise<string> {
  const { document, table } = trial.scratch.entities;
  const { memories, ledger } = await trial.shadow();
  await memories.revalidateWatchers([table.urn]);
  const memory = (await loadMemories(ledger, [trial.memoryUrn]))[0]?.memory;
  demand(memory?.findings[0] && isWithdrawn(memory), "the memory did not expire");
  await trial.publish({
    urn: document.urn,
    create: "never",
    claim: { ...claimOf(trial.scratch), notice: noticeOf(memory) },
  });
  const info = (await trial.datahub.read([document.urn], ["documentInfo"])).get(document.urn)?.aspects.documentInfo;
  demand(info?.status.state === "UNPUBLISHED", "the document is still published");
  return `expired and withdrawn: ${describe(memory.findings[0])}`;
}

async function runAssertion(trial: Trial): Promise<string> {
  for (const intent of guardIntents(trial.scratch)) await trial.publish(intent);
  return "freshness and custom guards stored, and a failing run accepted";
}

async function resolveIncident(trial: Trial): Promise<string> {
  const { scratch, datahub } = trial;
  const { urn } = scratch.entities.incident;
  await trial.publish(...incidentIntents(scratch));
  const shown = (await datahub.read([urn], ["incidentInfo"])).get(urn)?.aspects.incidentInfo as {
    status?: { state?: string };
  };
  demand(shown?.status?.state === "ACTIVE", "the incident was not stored");
  await trial.publish(...incidentIntents(scratch, true));
  return "raised with a note on its table, then resolved";
}

async function traceLineage(trial: Trial): Promise<string> {
  const { source, table } = trial.scratch.entities;
  const upstreamLineage = { upstreams: [{ dataset: source.urn, type: "TRANSFORMED" }] };
  await trial.create({ urn: table.urn, aspects: { upstreamLineage } });
  await trial.until(
    async () =>
      isEqual((await trial.datahub.graph.neighbours([source.urn], "DOWNSTREAM")).get(source.urn), [table.urn]),
    () => "GraphQL does not show the new lineage",
  );
  return "GraphQL found the downstream table";
}

async function storeResource(trial: Trial): Promise<string> {
  const { id, entities } = trial.scratch;
  await trial.create(entities.resource);
  const stored = (await readResources<{ text: string }>(trial.datahub, RESOURCE_KIND, [id])).get(id);
  demand(stored?.body.text === claimOf(trial.scratch).text, "the record came back changed");
  return "stored a record and read it back";
}

async function scrollToResource(trial: Trial): Promise<string> {
  const listed = async (): Promise<boolean> => {
    for await (const page of scrollResources(trial.datahub, RESOURCE_KIND)) if (page.has(trial.scratch.id)) return true;
    return false;
  };
  await trial.until(listed, () => "the search index does not list the record");
  return "the search index lists the record";
}

async function createDocument(trial: Trial): Promise<string> {
  await trial.create(trial.scratch.entities.document);
  return "created and read back";
}

/** The steps that wait for an index come last. */
export const STEPS: Step[] = [
  { name: "Event source", fix: EVENTS, run: subscribe },
  { name: "Tables", fix: WRITE, run: createTables },
  {
    name: "Conditional write",
    after: ["Tables"],
    fix: "enable ConditionalWriteValidator in GMS",
    run: refuseStaleWrite,
  },
  { name: "Document", fix: WRITE, run: createDocument },
  { name: "Properties", after: ["Document"], fix: WRITE, run: patchProperties },
  { name: "Tags", after: ["Tables"], fix: WRITE, run: tagAndUntag },
  { name: "Change", after: ["Tables"], fix: WRITE, run: dropColumn },
  { name: "Event", after: ["Event source", "Change"], fix: EVENTS, run: hearChange },
  { name: "Timeline", after: ["Change"], fix: WRITE, run: readTimeline },
  {
    name: "Old version",
    after: ["Change"],
    fix: "turn on aspect retention in GMS, with 2 versions or more",
    run: readOldVersion,
  },
  { name: "Verdict", after: ["Change", "Document"], fix: WRITE, run: expireMemory },
  { name: "Assertion", after: ["Tables"], fix: WRITE, run: runAssertion },
  { name: "Incident and note", after: ["Tables"], fix: WRITE, run: resolveIncident },
  { name: "Platform resource", fix: WRITE, run: storeResource },
  { name: "Lineage", after: ["Tables"], fix: INDEX, run: traceLineage },
  { name: "Scroll", after: ["Platform resource"], fix: INDEX, run: scrollToResource },
];
