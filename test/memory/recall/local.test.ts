import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../../src/config/load.ts";
import { cachedModel } from "../../../src/memory/recall/embedding/download.ts";
import { startSandbox } from "../../../src/sandbox/server.ts";
import { ORDERS, SHOP } from "../../installation/rig.ts";
import { receiver } from "../../support/receiver.ts";
import { eventually, scratchFolder, spawnDaemon, vigil } from "../../support/vigil.ts";

const { signal } = new AbortController();

describe("a download", () => {
  async function hub(answer) {
    const server = await receiver(answer);
    const config = parseConfig({ embeddings: { hub_url: server.url, cache_dir: scratchFolder() } });
    const fetch = (model = "some/model") => cachedModel(config, model, ["tokenizer.json"], signal);
    const kept = () =>
      readdirSync(config.embeddings.cache_dir, { recursive: true }).filter((name) => /json/.test(name));
    return { ...server, fetch, kept };
  }

  test("follows redirects, and happens once however many ask together", async () => {
    const { fetch, requests } = await hub(({ url }) =>
      url === "/cdn" ? [200, {}, "{}"] : [302, { location: "/cdn" }],
    );
    const folders = [...(await Promise.all([fetch(), fetch(), fetch()])), await fetch()];
    for (const folder of folders) expect(readFileSync(join(folder, "tokenizer.json"), "utf8")).toBe("{}");
    expect(requests.map(({ url }) => url)).toEqual(["/some/model/resolve/main/tokenizer.json", "/cdn"]);
  });

  test.each([
    ["is refused", [403], undefined, "answered 403"],
    ["is a sign-in page", [200, { "content-type": "text/html" }], undefined, "a web page"],
    ["is cut short", [200, { "content-length": 99, connection: "close" }], undefined, "could not download"],
    ["is ten times too large", [200, { "content-length": 10 * 2 ** 31 }], undefined, "the limit of 2048 MB"],
    ["is not the pinned file", [200], "Xenova/all-MiniLM-L6-v2", "checksum"],
  ])("that %s leaves no file", async (_, answer, model, message) => {
    const { fetch, kept } = await hub(() => answer);
    await expect(fetch(model)).rejects.toThrow(message);
    expect(kept()).toEqual([]);
  });
});

async function daemonWith(embeddings) {
  const gms = await startSandbox({ proposals: SHOP });
  const daemon = await spawnDaemon({ datahub: { server: gms.url }, embeddings: { provider: "local", ...embeddings } });
  onTestFinished(() => daemon.stop().then(() => gms.close()));
  return {
    ...daemon,
    record: (text) => daemon.call("record", { title: "A lesson", text, dependsOn: [ORDERS] }),
    served: async (q) => (await daemon.call("recall", { q })).memories.map(({ text }) => text),
    async doctor() {
      const { stdout } = await vigil(["doctor", "--config", daemon.config, "--json"]);
      return JSON.parse(stdout).checks.find(({ name }) => name === "Embeddings");
    },
  };
}

test("with files that are no model, recall works on words, and status and doctor say so", async () => {
  const hub = await receiver(() => [200, {}, "{}"]);
  const daemon = await daemonWith({ model: "some/model", hub_url: hub.url, cache_dir: scratchFolder() });
  expect(hub.requests).toEqual([]);
  await daemon.record("Tax is in cents.");
  expect(await daemon.call("recall", { q: "cents" })).toMatchObject({
    byMeaning: false,
    memories: [{ status: "VALID" }],
  });
  const [warning] = await eventually(() => daemon.call("status", {}).then(({ warnings }) => warnings[0] && warnings));
  expect(warning).toMatch(/words alone.*did not load/);
  expect(await daemon.doctor()).toMatchObject({ status: "warn", detail: expect.stringContaining("words alone") });
  expect(hub.requests.map(({ method, body }) => method + body)).toEqual(["GET", "GET", "GET"]);
});

// It downloads 24 MB from Hugging Face, once.
describe.runIf(process.env.VIGIL_TEST_MODEL)("the default model", () => {
  const TEXTS = ["Tips are only recorded for card payments.", "Temperatures are in Fahrenheit.", "税额以分为单位。"];

  test("finds a paraphrase, leaves other scripts to words, and comes back after a crash", async () => {
    const daemon = await daemonWith({ timeout: "50s" });
    for (const text of [...TEXTS, `A long text. ${"It goes on. ".repeat(500)}`]) await daemon.record(text);
    expect(await daemon.served("is the weather in celsius")).toEqual([TEXTS[1]]);
    expect(await daemon.served("who won the view cup")).toEqual([]);
    expect(await daemon.served("税额")).toEqual([TEXTS[2]]);
    expect(await daemon.call("recall", { q: "司机的评分" })).toMatchObject({ byMeaning: false, memories: [] });
    expect(await daemon.doctor()).toMatchObject({ status: "ok", detail: expect.stringContaining("384 dimensions") });

    const { pid } = daemon.child;
    const [model] = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ");
    process.kill(Number(model), "SIGKILL");
    expect(await daemon.served("card payments")).toEqual([TEXTS[0]]);
    await eventually(async () => (await daemon.served("is the weather in celsius")).length === 1);
    expect(await daemon.stop()).toBe(0);
  });

  test("gives each word of a question its own vector, however the tokenizer splits it", async () => {
    // The model's process cannot load TypeScript.
    const { Embedder } = await import("../../../dist/src/memory/recall/embedding/embedder.js");
    const embedder = await Embedder.open(parseConfig({}), signal);
    onTestFinished(() => embedder.close());
    const spellings = async (text) =>
      (await embedder.embedQuestion(text, signal)).words.map(({ spelling }) => spelling);
    expect(await spellings("Is the dedupedTotal in Fahrenheit? 🙂")).toEqual(["deduped", "total", "fahrenheit"]);
    expect(await spellings("what is it?")).toEqual([]);
    expect(await spellings("tax ".repeat(500))).toHaveLength(24);
  });
});
