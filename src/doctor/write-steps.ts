import { isEqual } from "es-toolkit";
import type { Aspects, DocumentInfo } from "../datahub/aspects.ts";
import { ensureDefinitions } from "../datahub/definitions.ts";
import type { Intent } from "../datahub/intent.ts";
import { ConflictError } from "../datahub/refusals.ts";
import { readResources, scrollResources } from "../datahub/resources.ts";
import { isWithdrawn } from "../memory/model.ts";
import { describe } from "../memory/rules/reasons.ts";
import { loadMemories } from "../memory/store/memories.ts";
import { noticeOf } from "../memory/write-back.ts";
import { SEE_GMS_LOG } from "./check.ts";
import { NO_SUCH_VERSION } from "./gms-checks.ts";
import { RESOURCE_KIND, type Scratch, schemaWith, scratchProperty } from "./scratch.ts";
import { guardIntents, incidentIntents } from "./scratch-guard.ts";
import type { WriteTestContext } from "./write-test-context.ts";

interface Step {
  name: string;
  /** The steps that must have passed first. If one of them did not, this step is skipped. */
  after?: string[];
  fix: string;
  run(test: WriteTestContext): Promise<string>;
}

const FIX_INDEX = "check that DataHub's MAE consumer is running and not far behind";
const FIX_EVENTS = "check that the configured source carries this GMS's change log";

function ensure(condition: unknown, failure: string): asserts condition {
  if (!condition) throw new Error(failure);
}

const columnsIn = (schema: unknown): string | undefined =>
  (schema as Aspects["schemaMetadata"] | undefined)?.fields.map(({ fieldPath }) => fieldPath).join();

function claimOf({ entities }: Scratch): { title: string; text: string } {
  const { title = "", contents } = entities.document.aspects.documentInfo as DocumentInfo;
  return { title, text: contents.text };
}

async function subscribe(test: WriteTestContext): Promise<string> {
  const source = await test.listen();
  await test.until(
    () => source.health().ready,
    () => `it is not consuming: ${source.health().problem}`,
  );
  return `following the change log through ${source.health().kind === "kafka" ? "Kafka" : "the poll API"}`;
}

async function createTables(test: WriteTestContext): Promise<string> {
  const { source, table } = test.scratch.entities;
  await test.create(source, table);
  const read = await test.datahub.read([source.urn, table.urn], ["schemaMetadata"]);
  test.createdAt = read.get(table.urn)?.stamps.schemaMetadata?.time ?? 0;
  ensure(read.size === 2 && test.createdAt > 0, "a batch read did not return both tables with their audit stamps");
  return "two created, and read back in one batch";
}

async function refuseStaleWrite({ datahub, scratch }: WriteTestContext): Promise<string> {
  const { urn } = scratch.entities.source;
  const stale = { urn, aspect: "schemaMetadata", value: schemaWith("stale"), ifVersion: NO_SUCH_VERSION };
  const refused = await datahub.propose([stale]).then(
    () => false,
    (error: unknown) => error instanceof ConflictError || Promise.reject(error),
  );
  ensure(refused, "GMS accepted a write whose version condition was false");
  return "a write on a stale version was refused";
}

async function patchProperties(test: WriteTestContext): Promise<string> {
  const [{ document }, property] = [test.scratch.entities, scratchProperty()];
  const definition: Intent = { urn: property.urn, create: "always", initial: property.aspects };
  await ensureDefinitions(test.datahub, [definition], (intents) => test.publish(...intents));
  // The first value is an upsert and the rest are patches.
  for (const values of [["VALID"], ["EXPIRED"], []]) {
    await test.publish({ urn: document.urn, create: "never", properties: { [property.urn]: values } });
  }
  return "defined and set, then changed and removed by patch";
}

async function tagAndUntag(test: WriteTestContext): Promise<string> {
  const { source, tag } = test.scratch.entities;
  await test.create(tag);
  for (const wanted of [true, false])
    await test.publish({ urn: source.urn, create: "never", tags: { [tag.urn]: wanted } });
  return "defined, added and removed";
}

async function dropColumn(test: WriteTestContext): Promise<string> {
  const { urn } = test.scratch.entities.table;
  const { memories } = await test.shadow();
  test.memoryUrn = (await memories.record({ ...claimOf(test.scratch), dependsOn: [urn] })).urn;
  await test.create({ urn, aspects: { schemaMetadata: schemaWith("id") } });
  return "recorded a memory on a table, then dropped a column";
}

async function awaitChangeEvent(test: WriteTestContext): Promise<string> {
  await test.until(
    () => test.schemaChanges.some((change) => columnsIn(change.aspect()) === "id"),
    () => `the change has not arrived (${test.source?.health().problem ?? "the source reports no problem"})`,
  );
  return "the change arrived and was decoded";
}

async function readTimeline({ datahub, scratch, createdAt }: WriteTestContext): Promise<string> {
  const grades = (await datahub.schemaTimeline(scratch.entities.table.urn, createdAt)).map(({ grade }) => grade);
  ensure(grades.includes("MAJOR"), `Timeline reported ${grades.join(", ") || "nothing"} for a dropped column`);
  return "graded the change MAJOR";
}

async function readOldVersion({ datahub, scratch }: WriteTestContext): Promise<string> {
  const old = await datahub.readVersion(scratch.entities.table.urn, "schemaMetadata", 1);
  ensure(columnsIn(old?.aspects.schemaMetadata) === "id,amount", "GMS did not return the schema as it was before");
  return "read the schema as it was";
}

async function expireMemory(test: WriteTestContext): Promise<string> {
  const { document, table } = test.scratch.entities;
  const { memories, ledger } = await test.shadow();
  await memories.revalidateWatchers([table.urn]);
  const memory = (await loadMemories(ledger, [test.memoryUrn]))[0]?.memory;
  ensure(memory?.findings[0] && isWithdrawn(memory), "the memory did not expire");
  await test.publish({
    urn: document.urn,
    create: "never",
    claim: { ...claimOf(test.scratch), notice: noticeOf(memory) },
  });
  const info = (await test.datahub.read([document.urn], ["documentInfo"])).get(document.urn)?.aspects.documentInfo;
  ensure(info?.status.state === "UNPUBLISHED", "the document is still published");
  return `expired and withdrawn: ${describe(memory.findings[0])}`;
}

async function runAssertion(test: WriteTestContext): Promise<string> {
  for (const intent of guardIntents(test.scratch)) await test.publish(intent);
  return "freshness and custom guards stored, and a failing run accepted";
}

async function resolveIncident(test: WriteTestContext): Promise<string> {
  const { scratch, datahub } = test;
  const { urn } = scratch.entities.incident;
  await test.publish(...incidentIntents(scratch));
  const shown = (await datahub.read([urn], ["incidentInfo"])).get(urn)?.aspects.incidentInfo as {
    status?: { state?: string };
  };
  ensure(shown?.status?.state === "ACTIVE", "the incident was not stored");
  await test.publish(...incidentIntents(scratch, true));
  return "raised with a note on its table, then resolved";
}

async function traceLineage(test: WriteTestContext): Promise<string> {
  const { source, table } = test.scratch.entities;
  const upstreamLineage = { upstreams: [{ dataset: source.urn, type: "TRANSFORMED" }] };
  await test.create({ urn: table.urn, aspects: { upstreamLineage } });
  await test.until(
    async () => isEqual((await test.datahub.graph.neighbours([source.urn], "DOWNSTREAM")).get(source.urn), [table.urn]),
    () => "GraphQL does not show the new lineage",
  );
  return "GraphQL found the downstream table";
}

async function storeResource(test: WriteTestContext): Promise<string> {
  const { id, entities } = test.scratch;
  await test.create(entities.resource);
  const stored = (await readResources<{ text: string }>(test.datahub, RESOURCE_KIND, [id])).get(id);
  ensure(stored?.body.text === claimOf(test.scratch).text, "the record came back changed");
  return "stored a record and read it back";
}

async function scrollToResource(test: WriteTestContext): Promise<string> {
  const listed = async (): Promise<boolean> => {
    for await (const page of scrollResources(test.datahub, RESOURCE_KIND)) if (page.has(test.scratch.id)) return true;
    return false;
  };
  await test.until(listed, () => "the search index does not list the record");
  return "the search index lists the record";
}

async function createDocument(test: WriteTestContext): Promise<string> {
  await test.create(test.scratch.entities.document);
  return "created and read back";
}

/** The steps that wait for an index come last. */
export const STEPS: Step[] = [
  { name: "Event source", fix: FIX_EVENTS, run: subscribe },
  { name: "Tables", fix: SEE_GMS_LOG, run: createTables },
  {
    name: "Conditional write",
    after: ["Tables"],
    fix: "enable ConditionalWriteValidator in GMS",
    run: refuseStaleWrite,
  },
  { name: "Document", fix: SEE_GMS_LOG, run: createDocument },
  { name: "Properties", after: ["Document"], fix: SEE_GMS_LOG, run: patchProperties },
  { name: "Tags", after: ["Tables"], fix: SEE_GMS_LOG, run: tagAndUntag },
  { name: "Change", after: ["Tables"], fix: SEE_GMS_LOG, run: dropColumn },
  { name: "Event", after: ["Event source", "Change"], fix: FIX_EVENTS, run: awaitChangeEvent },
  { name: "Timeline", after: ["Change"], fix: SEE_GMS_LOG, run: readTimeline },
  {
    name: "Old version",
    after: ["Change"],
    fix: "turn on aspect retention in GMS, with 2 versions or more",
    run: readOldVersion,
  },
  { name: "Verdict", after: ["Change", "Document"], fix: SEE_GMS_LOG, run: expireMemory },
  { name: "Assertion", after: ["Tables"], fix: SEE_GMS_LOG, run: runAssertion },
  { name: "Incident and note", after: ["Tables"], fix: SEE_GMS_LOG, run: resolveIncident },
  { name: "Platform resource", fix: SEE_GMS_LOG, run: storeResource },
  { name: "Lineage", after: ["Tables"], fix: FIX_INDEX, run: traceLineage },
  { name: "Scroll", after: ["Platform resource"], fix: FIX_INDEX, run: scrollToResource },
];
