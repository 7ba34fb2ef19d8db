import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { buildClientSchema, parse, validate } from "graphql";
import { describe, expect, onTestFinished, test } from "vitest";
import { UnavailableError } from "../../src/base/errors.ts";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { converge } from "../../src/datahub/converge.ts";
import { documentAspects } from "../../src/datahub/documents.ts";
import { QUERIES } from "../../src/datahub/graph.ts";
import { ConflictError, GmsError } from "../../src/datahub/refusals.ts";
import { PROPERTIES, TAGS, VOCABULARY } from "../../src/datahub/vocabulary.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { column, documentInfo, entry, schema, shown, table, tags, upstreams, user } from "../support/catalog.ts";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";

const [ORDERS, MISSING, NOTE] = [table("orders"), table("missing"), "urn:li:document:note"];

function clientOf(datahub) {
  const client = new DataHub(parseConfig({ datahub }));
  onTestFinished(() => client.close());
  return client;
}

describe.each(["1.5.0", "1.5", "1.6", "1.8"])("DataHub %s", (mode) => {
  async function connect(...proposals) {
    const gms = await startSandbox({
      mode,
      proposals: [entry(ORDERS, "schemaMetadata", schema({ id: "INT", tax: "INT" })), ...proposals],
    });
    onTestFinished(() => gms.close());
    const datahub = clientOf({ server: `${gms.url}/` });
    return { gms, datahub, apply: (...intents) => converge(datahub, [{ intents, published: false }]) };
  }

  test("a read tells missing from soft-deleted from lacking the aspect, in one request", async () => {
    const { gms, datahub } = await connect(entry(user("gone"), "status", { removed: true }));
    const found = await datahub.read([ORDERS, MISSING, user("gone"), "not a urn"], ["status"]);
    expect([...found.keys()].sort()).toEqual([user("gone"), ORDERS]);
    expect(Object.values(gms.requests)).toEqual([1]);
  });

  test("writes are synchronous, conditional, and whole beyond ASCII", async () => {
    const { datahub } = await connect();
    const write = (ifVersion) =>
      datahub.propose([{ urn: NOTE, aspect: "documentInfo", value: documentInfo("税 €"), ifVersion }]);
    await write("-1");
    expect((await datahub.read([NOTE], ["documentInfo"])).get(NOTE)).toMatchObject({
      aspects: { documentInfo: { contents: { text: "税 €" } } },
      stamps: { documentInfo: { actor: user("__datahub_system"), version: "1" } },
    });
    await expect(write("-1")).rejects.toThrow(ConflictError);
    await expect(datahub.propose([{ urn: NOTE, aspect: "documentInfo", value: {} }])).rejects.toThrow(GmsError);
  });

  test("a URN that GMS would drop in silence is an error", async () => {
    const { datahub } = await connect();
    await expect(
      datahub.propose([{ urn: `urn:li:tag:${"x".repeat(600)}`, aspect: "status", value: {} }]),
    ).rejects.toThrow("not a valid URN");
  });

  test("a tag goes on and off beside other people's, and never creates its table", async () => {
    const { gms, apply } = await connect(entry(ORDERS, "globalTags", tags("urn:li:tag:pii")));
    const blame = (urn, wanted) => apply({ urn, create: "never", tags: { [TAGS.rootCause]: wanted } });
    await Promise.all([blame(ORDERS, true), blame(MISSING, true)]);
    expect([shown(gms, ORDERS).tags, gms.entity(MISSING)]).toEqual([["pii", "vigil.rootCause"], undefined]);
    await blame(ORDERS, false);
    expect(shown(gms, ORDERS).tags).toEqual(["pii"]);
  });

  test("the vocabulary is created once, and properties written without it are refused", async () => {
    const { gms, apply } = await connect(entry(NOTE, "documentInfo", documentInfo("x")));
    const status = (value) =>
      apply({ urn: NOTE, create: "never", properties: { [PROPERTIES.status]: [value], [PROPERTIES.score]: [1] } });
    await expect(status("VALID")).rejects.toThrow();
    await apply(...VOCABULARY);
    const writes = gms.requests["POST /aspects"];
    await apply(...VOCABULARY);
    expect(gms.requests["POST /aspects"]).toBe(writes);
    for (const value of ["VALID", "SUSPECT"]) await status(value);
    expect(shown(gms, NOTE)).toMatchObject({ status: "SUSPECT", score: 1 });
  });

  test("a document relates to a column's table, and to no type that GMS rejects", async () => {
    const { gms, apply } = await connect();
    const related = [column(ORDERS, "tax"), "urn:li:dataProcessInstance:run"];
    await apply({
      urn: NOTE,
      create: "once",
      initial: documentAspects({
        title: "t",
        text: "x",
        subtype: "Memory",
        actor: user("a"),
        time: 1,
        related,
        searchable: true,
      }),
    });
    expect(gms.entity(NOTE).documentInfo.relatedAssets).toEqual([{ asset: ORDERS }]);
  });

  test("a timeseries value that is written twice is one value", async () => {
    const { gms, apply } = await connect();
    const urn = "urn:li:assertion:a";
    const value = { timestampMillis: 5, runId: "r", status: "COMPLETE", assertionUrn: urn, asserteeUrn: ORDERS };
    for (const _ of [1, 2])
      await apply({ urn, create: "always", timeseries: [{ aspect: "assertionRunEvent", value }] });
    await gms.settle();
    expect(gms.timeseries(urn, "assertionRunEvent")).toHaveLength(1);
  });

  test("Timeline points to stored versions, a drop that it grades as a minor rename included", async () => {
    const { gms, datahub } = await connect();
    const { time } = (await datahub.read([ORDERS], ["schemaMetadata"])).get(ORDERS).stamps.schemaMetadata;
    for (const columns of [{ id: "INT", zip: "INT" }, { id: "INT" }])
      gms.ingest([entry(ORDERS, "schemaMetadata", schema(columns))], user("etl"));
    const changes = await datahub.schemaTimeline(ORDERS, time);
    expect(changes).toMatchObject([
      { actor: user("etl"), grade: "MINOR" },
      { grade: "MAJOR", row: 0 },
    ]);
    const stored = await datahub.readVersion(ORDERS, "schemaMetadata", changes[0].row);
    expect(stored.aspects.schemaMetadata.fields.map((field) => field.fieldPath)).toEqual(["id", "zip"]);
  });

  test("a type that GraphQL cannot resolve has no neighbours, and does not hide those of the rest", async () => {
    const { datahub } = await connect(entry(table("daily"), "upstreamLineage", upstreams(ORDERS)));
    const deployment = "urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,fares,PROD)";
    const found = await datahub.graph.neighbours([deployment, ORDERS], "DOWNSTREAM");
    expect([...found.values()]).toEqual([[], [table("daily")]]);
  });

  test("lineage and listings are read past their first page, unpublished documents included", async () => {
    const many = Array.from({ length: 1100 }, (_, n) => n);
    const { datahub } = await connect(
      ...many.map((n) => entry(table(`t${n}`), "upstreamLineage", upstreams(ORDERS))),
      ...many.map((n) =>
        entry(`urn:li:document:${n}`, "documentInfo", documentInfo("x", { status: { state: "UNPUBLISHED" } })),
      ),
    );
    expect((await datahub.graph.neighbours([ORDERS, MISSING], "DOWNSTREAM")).get(ORDERS)).toHaveLength(1100);
    const listed = [];
    for await (const page of datahub.scroll("document", ["documentKey"])) listed.push(...page);
    expect(listed).toHaveLength(1100);
  });
});

describe("transport", () => {
  async function serving(answer, settings = {}) {
    const requests = [];
    const server = createServer((request, response) => answer(response, requests.push(request), request)).listen(
      0,
      "127.0.0.1",
    );
    await once(server, "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    return { requests, datahub: clientOf({ server: `http://127.0.0.1:${server.address().port}`, ...settings }) };
  }

  test("a throttled write is sent again, after Retry-After", async () => {
    let throttled = true;
    const { datahub, requests } = await serving((response, count) => {
      if (count === 1) setTimeout(() => (throttled = false), 600);
      response.writeHead(throttled ? 429 : 200, { "retry-after": "1" }).end("{}");
    });
    await datahub.propose([{ urn: ORDERS, aspect: "status", value: {} }]);
    expect(requests).toHaveLength(2);
  });

  test("a GMS that hangs, refuses the token or fails everything is unavailable, and the token is not in the error", async () => {
    for (const answer of [
      () => {},
      (response) => response.writeHead(401).end(),
      (response) => response.writeHead(500).end(),
    ]) {
      const { datahub, requests } = await serving(answer, { timeout: "200ms", token: "s3cret" });
      const error = await datahub.read([ORDERS], []).catch((thrown) => thrown);
      expect([
        error instanceof UnavailableError,
        error.message.includes("s3cret"),
        requests[0].headers.authorization,
      ]).toEqual([true, false, "Bearer s3cret"]);
    }
  });

  test("a 500 for one request alone is that request's fault", async () => {
    const { datahub } = await serving((response, _, { url }) =>
      response.writeHead(url.includes("timeline") ? 500 : 200).end('{"error":"Internal"}'),
    );
    await expect(datahub.schemaTimeline(ORDERS, 0)).rejects.toThrow(GmsError);
  });

  test("Timeline is asked with startTime, and system credentials go without base64", async () => {
    const { datahub, requests } = await serving((response) => response.end("[]"), { system_client_secret: "snow" });
    await datahub.schemaTimeline(ORDERS, 7);
    expect([requests[0].url, requests[0].headers.authorization]).toEqual([
      expect.stringContaining("startTime=7&endTime=0"),
      "Basic __datahub_system:snow",
    ]);
  });
});

test.skipIf(!hasShared()).each(["1.5", "1.6"])("every GraphQL document is valid for DataHub %s", (version) => {
  const introspection = JSON.parse(gunzipSync(readFileSync(join(SHARED_DIR, `datahub/graphql-${version}.json.gz`))));
  const api = buildClientSchema(introspection.data ?? introspection, { assumeValid: true });
  expect(Object.values(QUERIES).flatMap((query) => validate(api, parse(query)))).toEqual([]);
});
