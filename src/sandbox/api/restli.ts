import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { headers, snapshot, snapshotProposals, systemMetadata } from "../../base/metadata/proposals.ts";
import type { Gms } from "../gms/gms.ts";
import { type Item, prepare } from "../gms/ingest.ts";
import { Refusal } from "../model/refusal.ts";
import { aspectNameOf, isTimeseries, recordName } from "../model/registry.ts";
import { keyOf, typeOf } from "../model/urn.ts";
import { authorizeWrites } from "./access.ts";
import { type Costs, writeDelay } from "./costs.ts";
import { timeseriesValues } from "./timeseries.ts";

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

const actionQuery = z.object({
  action: z.enum(["ingestProposal", "ingestProposalBatch", "getTimeseriesAspectValues"]),
});
const entityQuery = z.object({ aspects: z.string().optional() });
const snapshotBody = z.object({ entity: z.object({ value: snapshot }), systemMetadata });

/** The value is bytes, one to a character. An unescaped é is therefore half of a UTF-8 sequence, and is corrupted. */
function decoded(bytes: string): unknown {
  try {
    return JSON.parse(Buffer.from(bytes, "latin1").toString());
  } catch {
    throw new Refusal("internal", `Failed to deserialize DataMap: ${bytes}`);
  }
}

function toItems(gms: Gms, sent: z.infer<typeof proposal>): Item[] {
  const { entityType, entityUrn: urn, aspect, ...rest } = sent;
  const contentType = sent.changeType === "PATCH" ? /^application\/json(-patch\+json)?$/ : /^application\/json$/;
  try {
    if (!contentType.test(aspect.contentType) || !typeOf(urn)) return [];
    if (entityType.toLowerCase() !== typeOf(urn).toLowerCase()) {
      throw new Refusal(
        "validation",
        `URN entity type does not match MCP entity type. ${typeOf(urn)} != ${entityType}`,
      );
    }
    return [prepare(gms.store, { ...rest, urn, value: decoded(aspect.value) })];
  } catch (error) {
    // GMS logs a proposal with an illegal argument, skips it, and still answers "success".
    if (error instanceof Refusal && error.kind === "argument") return [];
    throw error;
  }
}

export function serveRestli(app: FastifyInstance, gms: Gms, costs: Costs): void {
  const delay = writeDelay(gms.store, costs);
  app.post("/aspects", async (request) => {
    const { action } = actionQuery.parse(request.query);
    if (action === "getTimeseriesAspectValues") return timeseriesValues(gms, request.body);
    const body = ACTIONS[action].parse(request.body);
    const items = body.proposals.flatMap((sent) => toItems(gms, sent));
    authorizeWrites(gms, items, request.actor);
    if (body.async !== "true") await delay(items);
    if (body.async === "true") gms.enqueue(items, request.actor);
    else gms.write(items, request.actor);
    return { value: "success" };
  });

  app.post("/entities", (request, reply) => {
    z.object({ action: z.literal("ingest") }).parse(request.query);
    const body = snapshotBody.parse(request.body);
    const items = snapshotProposals(body.entity.value, aspectNameOf, body.systemMetadata).map((one) =>
      prepare(gms.store, one),
    );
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

  app.get<{ Params: { urn: string } }>("/entitiesV2/:urn", ({ params: { urn }, query }) => {
    gms.require("GET_ENTITY");
    const spec = gms.store.spec(typeOf(urn));
    // The key is made up from the URN, so an entity that does not exist is answered like any other.
    const aspects: Record<string, object> = { [spec.keyAspect]: { name: spec.keyAspect, value: keyOf(urn, spec) } };
    const named = /^List\((.+)\)$/.exec(entityQuery.parse(query).aspects ?? "")?.[1]?.split(",");
    for (const name of named ?? spec.aspects) {
      const row = isTimeseries(name) ? undefined : gms.read(urn, name);
      if (row) aspects[name] = { name, value: row.value, systemMetadata: row.systemMetadata, created: row.auditStamp };
    }
    return { urn, entityName: spec.type, aspects };
  });
}
