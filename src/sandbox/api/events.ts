import type { FastifyInstance } from "fastify";
import pLimit from "p-limit";
import { z } from "zod";
import { DAY_MS } from "../../base/dates.ts";
import { CURRENT_SCHEMA_ID, changeLogSchema, SCHEMA_IDS, toAvroJson } from "../gms/avro.ts";
import type { Gms } from "../gms/gms.ts";
import { TIMESERIES_TOPIC } from "../gms/topic.ts";

const POOLED_CONSUMERS = 5;

const integer = z.coerce.number().int();
const pollQuery = z.object({
  topic: z.string(),
  offsetId: z.string().optional(),
  limit: integer.default(100).transform((limit) => Math.min(limit, 5000)),
  pollTimeoutSeconds: integer.default(5).transform((seconds) => Math.min(seconds, 10)),
  lookbackWindowDays: integer.default(0),
});

function decodeOffset(offsetId: string, partition: string): number {
  try {
    return Number(JSON.parse(Buffer.from(offsetId, "base64").toString())[partition]);
  } catch {
    return Number.NaN;
  }
}

export function servePoll(app: FastifyInstance, gms: Gms): void {
  const consumers = pLimit(POOLED_CONSUMERS);
  app.get("/openapi/v1/events/poll", async (request, reply) => {
    gms.require("GET_TOPIC_EVENTS");
    gms.authorize(request.actor, "GET_METADATA_CHANGE_LOG_EVENTS");
    const { topic: name, offsetId, limit, pollTimeoutSeconds, lookbackWindowDays } = pollQuery.parse(request.query);
    const topic = gms.topics.get(name);
    if (!topic) return reply.code(500).send({ errorMessage: `Unsupported topic provided: ${name}` });
    const partition = `${name}-0`;
    let offset = topic.end;
    if (offsetId !== undefined) offset = decodeOffset(offsetId, partition);
    else if (lookbackWindowDays > 0) offset = topic.offsetAt(Date.now() - lookbackWindowDays * DAY_MS);
    if (Number.isNaN(offset)) return reply.code(500).send({ errorMessage: "Invalid offsetId" });

    const gone = new AbortController();
    reply.raw.once("close", () => gone.abort());
    const deadline = Date.now() + pollTimeoutSeconds * 1000;
    const busy = (): unknown =>
      reply.code(429).send({ errorMessage: "Too many simultaneous requests, retry again later." });
    // The timeout also bounds the wait for a consumer, so with a timeout of zero GMS never gets one.
    if (pollTimeoutSeconds <= 0) return busy();
    return consumers(async () => {
      const waitMs = deadline - Date.now();
      if (waitMs <= 0) return busy();
      const [changes, next] = await topic.read(offset, limit, waitMs, gone.signal);
      return {
        offsetId: Buffer.from(JSON.stringify({ [partition]: next })).toString("base64"),
        count: changes.length,
        events: changes.map((change) => ({ contentType: "application/json", value: toAvroJson(change) })),
      };
    });
  });
}

/** The registry lists these subjects, although the sandbox has schemas only for the change log. */
function listedSubjects(versionedTopic: string): string[] {
  const proposals = ["MetadataChangeProposal_v1", "FailedMetadataChangeProposal_v1"];
  const legacy = ["MetadataChangeEvent_v4", "FailedMetadataChangeEvent_v4", "MetadataAuditEvent_v4"];
  const topics = [...proposals, versionedTopic, "PlatformEvent_v1", ...legacy, "DataHubUpgradeHistory_v1"];
  return topics.map((topic) => `${topic}-value`);
}

export function serveSchemaRegistry(app: FastifyInstance, versionedTopic: string): void {
  const base = "/schema-registry/api";
  const subjects = [`${versionedTopic}-value`, `${TIMESERIES_TOPIC}-value`];
  const schemaOf = (id: number): string => JSON.stringify(changeLogSchema(id));
  const route = (method: "GET" | "POST", path: string, answer: (params: Record<string, string>) => unknown): void => {
    app.route<{ Params: Record<string, string> }>({
      method,
      url: base + path,
      handler({ params }, reply) {
        const body = params.subject && !subjects.includes(params.subject) ? undefined : answer(params);
        if (!body) return reply.code(404).send();
        return reply.type("application/vnd.schemaregistry.v1+json").send(JSON.stringify(body));
      },
    });
  };
  route("GET", "/schemas/ids/:id", ({ id }) => {
    return SCHEMA_IDS.includes(Number(id)) && { schemaType: "AVRO", schema: schemaOf(Number(id)) };
  });
  route("GET", "/subjects", () => listedSubjects(versionedTopic));
  route("GET", "/subjects/:subject/versions", () => SCHEMA_IDS.map((_, index) => index + 1));
  route("POST", "/subjects/:subject/versions", () => ({ id: CURRENT_SCHEMA_ID }));
  route("GET", "/subjects/:subject/versions/:version", (params) => {
    const version = params.version === "latest" ? SCHEMA_IDS.length : Number(params.version);
    const id = SCHEMA_IDS[version - 1];
    return id && { subject: params.subject, version, id, schema: schemaOf(id) };
  });
}
