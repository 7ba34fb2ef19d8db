import { describe, expect, it } from "vitest";
import { entityPath, entry, ORDERS, rig, STAMP, table } from "./rig.ts";

const described = (description) => entry(ORDERS, "datasetProperties", { description });
const resource = (id, resourceType) =>
  entry(`urn:li:platformResource:${id}`, "platformResourceInfo", { resourceType, primaryKey: id });

describe.each(["1.5", "1.6"])("reads in %s", (mode) => {
  it("omits what is missing or lacks the aspects, and ignores names that the type lacks", async () => {
    const gms = await rig({ mode, proposals: [described("x")] });
    const get = async (...dataset) => (await gms.call("POST", "/openapi/v3/entity/generic/batchGet", { dataset })).body;
    expect(await get({ urn: table("no"), datasetKey: {} }, { urn: ORDERS, status: {} })).toEqual({ dataset: [] });
    const keys = async (wanted) => Object.keys((await get({ urn: ORDERS, ...wanted })).dataset[0]);
    expect(await keys({ datasetKey: {}, chartInfo: {} })).toEqual(["urn", "datasetKey"]);
    expect(await keys({ chartInfo: {} })).toContain("datasetProperties");
  });

  it("keeps twenty versions before the latest", async () => {
    const gms = await rig({ mode, proposals: Array.from({ length: 22 }, (_, index) => described(`v${index + 1}`)) });
    const at = async (version) => {
      const body = [{ urn: ORDERS, datasetProperties: { headers: { "If-Version-Match": version } } }];
      const [found] = (await gms.call("POST", "/openapi/v3/entity/dataset/batchGet", body)).body;
      return found?.datasetProperties.value.description;
    };
    expect(await Promise.all(["0", "22", "2", "1"].map(at))).toEqual(["v22", "v22", "v2", undefined]);
  });

  it("serves a soft-deleted entity to GET but not to HEAD, and a missing one to entitiesV2", async () => {
    const gms = await rig({ mode, proposals: [entry(ORDERS, "status", { removed: true })] });
    expect((await gms.call("GET", entityPath(ORDERS))).status).toBe(200);
    expect((await gms.call("HEAD", entityPath(ORDERS, "?includeSoftDelete=true"))).status).toBe(404);
    expect((await gms.call("GET", entityPath(table("no")))).headers.get("Not-Found-Reason")).toBe("ENTITY");
    const made = await gms.call("GET", `/entitiesV2/${encodeURIComponent(table("no"))}`);
    expect(made.body.aspects.datasetKey.value.name).toBe("no");
  });

  it("scrolls in URN order from the lagging index, without the soft-deleted", async () => {
    const gms = await rig({ mode, proposals: ["c", "a", "b"].map((id) => resource(id, "vigil.snapshot")) });
    const scroll = async (query) => {
      const ids = [];
      let scrollId = "";
      while (scrollId !== undefined) {
        const search = new URLSearchParams({ query, count: "2", ...(scrollId && { scrollId }) });
        const { body } = await gms.call("GET", `/openapi/v3/entity/platformResource?${search}`);
        ids.push(...body.entities.map(({ urn }) => urn.at(-1)));
        scrollId = body.scrollId;
      }
      return ids.join("");
    };
    const removal = entry("urn:li:platformResource:b", "status", { removed: true });
    gms.ingest([resource("d", "other"), resource("e", "vigil.snapshot"), removal]);
    expect(await scroll("*")).toBe("abc");
    await gms.settle();
    expect(await scroll("*")).toBe("acde");
    expect(await scroll('resourceType:"vigil.snapshot"')).toBe("ace");
    expect(await scroll('/q resourceType:"other"')).toBe("d");
  });

  it("catches its index up unaided", async () => {
    const gms = await rig({ mode, indexLagMs: 20 });
    gms.ingest([described("x")]);
    const total = async () => (await gms.call("GET", "/openapi/v3/entity/dataset")).body.totalCount;
    await expect.poll(total, { timeout: 10_000 }).toBe(1);
  });

  it("needs no token for health or config, and ignores a claimed actor once it has one", async () => {
    const gms = await rig({ mode, token: "secret" });
    expect((await gms.call("GET", "/health")).status).toBe(200);
    expect((await gms.call("GET", "/config")).body.versions["acryldata/datahub"].version).toContain(`v${mode}.`);
    expect((await gms.write([described("x")], { headers: { authorization: "Bearer wrong" } })).status).toBe(401);
    const headers = { authorization: "Bearer secret", "X-DataHub-Actor": STAMP.actor };
    await gms.write([described("x")], { headers });
    const { body } = await gms.call("GET", entityPath(ORDERS, "/datasetKey?systemMetadata=true"), undefined, headers);
    expect(body.auditStamp.actor).toBe("urn:li:corpuser:sandbox");
    expect(gms.requests["POST /aspects"]).toBe(2);
  });

  it("answers a missing privilege with 403, but the tag privilege with 422", async () => {
    const gms = await rig({ mode, deny: ["GET_TIMELINE_PRIVILEGE", "GET_TOPIC_EVENTS", "EDIT_ENTITY_TAGS"] });
    expect((await gms.call("GET", `/openapi/v2/timeline/v1/urn:li:glossaryTerm:a?categories=TAG`)).status).toBe(403);
    expect((await gms.poll({})).status).toBe(403);
    expect((await gms.write([entry(ORDERS, "globalTags", { tags: [] })])).status).toBe(422);
  });
});
