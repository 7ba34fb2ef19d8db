import { upperFirst } from "es-toolkit";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Gms } from "../gms/gms.ts";
import { type Item, prepare } from "../gms/ingest.ts";
import { Refusal } from "../model/refusal.ts";
import { isTimeseries } from "../model/registry.ts";
import { keyOf, typeOf } from "../model/urn.ts";
import { authorizeWrites } from "./access.ts";
import { headers, snapshot, snapshotProposals, systemMetadata } from "./envelope.ts";

const proposal = z.object({
  entityType: z.string(),
  entityUrn: z.string(),
  changeType: z.string(),
  aspectName: z.string(),
  aspect: z.object({
    contentType: z.string(),
    value: z
      .string()
      .max(16_000_000)
      .regex(/^[^\u0100-\uffff]*$/, "is not a valid string representation of bytes"),
  }),
  headers,
  systemMetadata,
});
const async = z.string().optional();
const ACTIONS = {
  ingestProposal: z.object({ proposal, async }).transform((body) => ({ ...body, proposals: [body.proposal] })),
  ingestProposalBatch: z.object({ proposals: z.array(proposal), async }),
};

const snapshotBody = z.object({ entity: z.object({ value: snapshot }), systemMetadata });

/** Rest.li names an aspect by its record, whose package is `common` unless its name starts with one of these. */
const PACKAGES: [RegExp, string][] = [
  [/Key$/, "metadata.key"],
  [/^(editableS|s)chemaMetadata/, "schema"],
  [/^(dataset|editableDataset|upstreamLineage|viewProperties)/, "dataset"],
  [/^document(Info|Settings)/, "knowledge"],
  [/^ml/, "ml.metadata"],
  [/^corp/, "identity"],
  [/^structuredPropert/, "structured"],
  [/^platformResource/, "platformresource"],
  [/^dataJob/, "datajob"],
];

function recordName(aspectName: string): string {
  if (aspectName === "propertyDefinition") return "com.linkedin.structured.StructuredPropertyDefinition";
  const listed = PACKAGES.find(([pattern]) => pattern.test(aspectName))?.[1];
  const own = /^(assertion|incident|post|tag|chart|dashboard|glossary(?=\w+Info))/.exec(aspectName)?.[0];
  return `com.linkedin.${listed ?? own ?? "common"}.${upperFirst(aspectName.replace(/^ml/, "ML"))}`;
}

function toItems(gms: Gms, sent: z.infer<typeof proposal>): Item[] {
  const { entityType, entityUrn: urn, aspect, ...rest } = sent;
  const contentType = sent.changeType === "PATCH" ? /^application\/json(-patch\+json)?$/ : /^application\/json$/;
  try {
    if (!contentType.test(aspect.contentType) || entityType.toLowerCase() !== typeOf(urn).toLowerCase()) return [];
    // The value is bytes, one to a character. An unescaped é is therefore half of a UTF-8 sequence, and is corrupted.
    const value: unknown = JSON.parse(Buffer.from(aspect.value, "latin1").toString());
    return [prepare(gms.store, { ...rest, urn, value })];
  } catch (error) {
    // GMS logs a proposal with an illegal argument, skips it, and still answers "success".
    if (error instanceof Refusal && error.kind === "argument") return [];
    throw error;
  }
}

export function serveRestli(app: FastifyInstance, gms: Gms): void {
  app.post("/aspects", (request) => {
    const { action } = z.object({ action: z.enum(["ingestProposal", "ingestProposalBatch"]) }).parse(request.query);
    const body = ACTIONS[action].parse(request.body);
    const items = body.proposals.flatMap((sent) => toItems(gms, sent));
    authorizeWrites(gms, items, request.actor);
    if (body.async === "true") gms.enqueue(items, request.actor);
    else gms.write(items, request.actor);
    return { value: "success" };
  });

  app.post("/entities", (request, reply) => {
    z.object({ action: z.literal("ingest") }).parse(request.query);
    const body = snapshotBody.parse(request.body);
    const items = snapshotProposals(body.entity.value, body.systemMetadata).map((one) => prepare(gms.store, one));
    authorizeWrites(gms, items, request.actor);
    gms.write(items, request.actor);
    return reply.send();
  });

  app.get<{ Params: { urn: string } }>("/aspects/:urn", (request, reply) => {
    gms.require("GET_ENTITY");
    const { aspect, version } = z.object({ aspect: z.string(), version: z.coerce.number() }).parse(request.query);
    const row = gms.read(request.params.urn, aspect, version);
    if (!row) return reply.code(404).send({ message: "Did not find the aspect", status: 404 });
    return { version, aspect: { [recordName(aspect)]: row.value } };
  });

  app.get<{ Params: { urn: string } }>("/entitiesV2/:urn", ({ params: { urn } }) => {
    gms.require("GET_ENTITY");
    const spec = gms.store.spec(typeOf(urn));
    // The key is made up from the URN, so an entity that does not exist is answered like any other.
    const aspects: Record<string, object> = { [spec.keyAspect]: { name: spec.keyAspect, value: keyOf(urn, spec) } };
    for (const name of spec.aspects) {
      const row = isTimeseries(name) ? undefined : gms.read(urn, name);
      if (row) aspects[name] = { name, value: row.value, systemMetadata: row.systemMetadata, created: row.auditStamp };
    }
    return { urn, entityName: spec.type, aspects };
  });
}
