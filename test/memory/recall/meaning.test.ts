import { describe, expect, test } from "vitest";
import { parseConfig } from "../../../src/config/load.ts";
import { checkEmbeddings } from "../../../src/doctor/embedding-check.ts";
import { usePostgres } from "../../incidents/stepped.ts";
import { ORDERS, REFUNDS, shop } from "../../installation/rig.ts";
import { schema } from "../../support/catalog.ts";
import { hasPostgres } from "../../support/services/postgres.ts";
import { eventually } from "../../support/vigil.ts";
import { endpoint, KEY, replica } from "./rig.ts";

const [TAX, REFUND] = ["Tax is in cents.", "A refund comes late."];

async function start(postgres, settings = {}) {
  const [vigil, server] = await Promise.all([shop(postgres), endpoint()]);
  const urns = { tax: await vigil.record(TAX), refund: await vigil.record(REFUND, REFUNDS) };
  const vectors = () => vigil.ledger.query("select urn, model from memory_vectors where vector is not null");
  return { vigil, server, urns, vectors, one: replica(vigil, { ...server.settings, ...settings }) };
}

async function findsByMeaning(postgres) {
  const { vigil, server, one, urns, vectors } = await start(postgres);
  const answer = await one.recall("levy pennies");
  expect(answer).toMatchObject({ byMeaning: true, memories: [{ text: TAX }] });
  expect(answer.memories[0].relevance).toBeGreaterThan(0.3);
  expect(server.requests[0]).toMatchObject({ url: "/v1/embeddings", headers: { authorization: `Bearer ${KEY}` } });
  expect(await one.served("penguin migration")).toEqual([]);
  expect(await one.served("levy pennies, slow reimbursement", { asset: REFUNDS })).toEqual([REFUND]);
  expect((await one.recall(undefined, { asset: REFUNDS })).memories).toMatchObject([{ relevance: null }]);

  await vigil.change(ORDERS, "schemaMetadata", schema({ id: "INT" }));
  expect(await one.recall("levy pennies")).toMatchObject({
    memories: [],
    withheld: [{ urn: urns.tax, relevance: answer.memories[0].relevance }],
  });
  expect((await one.recall("slow reimbursement")).withheld).toEqual([]);

  await one.forget({ urn: urns.tax });
  expect(await vectors()).toMatchObject([{ urn: urns.refund }]);
  expect(await one.recall("levy pennies")).toMatchObject({ memories: [], withheld: [] });
}

test("on the embedded ledger, a memory is found by meaning from its recording until it is forgotten", () =>
  findsByMeaning(undefined));

describe.skipIf(!hasPostgres())("with an endpoint", () => {
  const postgres = usePostgres();

  test("a memory is found by meaning from its recording until it is forgotten", () => findsByMeaning(postgres));

  test("a replica finds what another embedded, and an edit replaces the vector", async () => {
    const { vigil, server, one, urns } = await start(postgres);
    const other = replica(vigil, server.settings);
    await one.updateSearchIndex();
    expect(await other.served("slow reimbursement")).toEqual([REFUND]);
    const { documentInfo } = vigil.gms.entity(urns.refund);
    await vigil.change(urns.refund, "documentInfo", { ...documentInfo, contents: { text: "Owls hunt mice." } });
    await one.updateSearchIndex();
    expect(await other.served("slow reimbursement")).toEqual([]);
    expect(server.bodies().flatMap(({ input }) => input.filter((text) => text.includes(TAX)))).toHaveLength(1);
  });

  test("the vector of a text that was edited while it was being embedded is not kept", async () => {
    const { vigil, server, one, urns } = await start(postgres);
    server.fault = async (input) => {
      if (!input.some((text) => text.includes(REFUND))) return;
      const { documentInfo } = vigil.gms.entity(urns.refund);
      await vigil.change(urns.refund, "documentInfo", { ...documentInfo, contents: { text: "Owls hunt mice." } });
    };
    await one.updateSearchIndex();
    expect(await one.recall("slow reimbursement")).toMatchObject({ byMeaning: true, memories: [] });
  });

  test("a changed model embeds everything again, and a replica on the old one does not undo that", async () => {
    const { vigil, server, one, vectors } = await start(postgres);
    await one.updateSearchIndex();
    const [{ model: old }] = await vectors();
    const changed = replica(vigil, { ...server.settings, model: "two" });
    expect(await changed.served("levy pennies")).toEqual([]);
    expect(await changed.served("cents")).toEqual([TAX]);
    await changed.updateSearchIndex();
    await one.updateSearchIndex();
    expect((await vectors()).map(({ model }) => model === old)).toEqual([false, false]);
    expect(await changed.served("levy pennies")).toEqual([TAX]);
  });

  test("a ledger that is rebuilt from DataHub is embedded again", async () => {
    const { vigil, server } = await start(postgres);
    const rebuilt = await shop(postgres, { gms: vigil.gms });
    await rebuilt.sweep();
    expect(await replica(rebuilt, server.settings).served("levy pennies")).toEqual([TAX]);
  });

  test.each([
    ["refuses the key", [401, {}, `Incorrect key ${KEY}`], "answered 401"],
    ["refuses every text", [400, {}, `No credit left for ${KEY}`], "answered 400"],
    ["answers with a page", [200, {}, `<p>${KEY}`], "did not answer with one embedding"],
    ["answers with ten times its limit", [200, {}, Buffer.alloc(320 * 2 ** 20)], "answered with more than 32 MB"],
    ["changes its vectors' size", [200, {}, JSON.stringify({ data: [{ embedding: [1] }, { embedding: [1] }] })], ""],
  ])("recall is by words while it %s, and no memory is lost to that", async (_, fault, cause) => {
    const { vigil, server, one } = await start(postgres);
    await one.updateSearchIndex();
    server.fault = () => fault;
    await vigil.record("Duty reimbursement.");
    await one.updateSearchIndex();
    expect(one.recallProblem()).toContain(cause);
    expect(await one.recall("cents")).toMatchObject({ byMeaning: false, memories: [{ text: TAX }] });
    const check = await checkEmbeddings(parseConfig({ embeddings: server.settings }));
    expect(check).toMatchObject({ status: "warn", detail: expect.stringContaining("words alone") });
    expect(JSON.stringify([one.logged, one.recallProblem(), check])).not.toContain(KEY);
    server.fault = undefined;
    await eventually(async () => (await one.recall("cents")).byMeaning);
    expect(await one.served("levy refund")).toContain("Duty reimbursement.");
    expect(one.recallProblem()).toBeUndefined();
  });

  test("an endpoint that hangs leaves recall on words, and is then left alone", async () => {
    const { server, one } = await start(postgres, { timeout: "100ms" });
    await one.updateSearchIndex();
    server.fault = () => new Promise(() => {});
    expect(await one.recall("cents")).toMatchObject({ byMeaning: false, memories: [{ text: TAX }] });
    await eventually(one.recallProblem);
    expect(await one.served("comes")).toEqual([REFUND]);
    expect(server.bodies().flatMap(({ input }) => input)).not.toContain("comes");
  });

  test.each([413, 500])("a text that it refuses with %i is found by words, and holds up no other", async (status) => {
    const { server, one } = await start(postgres);
    server.fault = (input) => (input.some((text) => text.includes(REFUND)) ? [status] : undefined);
    await one.updateSearchIndex();
    expect(await one.served("levy pennies")).toEqual([TAX]);
    expect(await one.recall("comes late")).toMatchObject({ byMeaning: true, memories: [{ text: REFUND }] });
  });
});

test.each([
  [{ url: "http://localhost:1/v1" }, "use openai to send memories"],
  [{ provider: "openai", model: "m" }, "embeddings.url"],
  [{ provider: "openai", url: "http://localhost:1" }, "embeddings.model"],
  [{ provider: "openai", model: "m", url: "http://me:secret@localhost:1" }, "set embeddings.api_key"],
  [{ model: "../elsewhere" }, "owner/name"],
  [{ model: "a/b", folder: "here" }, "not both"],
])("the settings %j are refused", (embeddings, message) => expect(() => parseConfig({ embeddings })).toThrow(message));
