import { request } from "undici";
import { describe, expect, test } from "vitest";
import { schema } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { eventually, spawnDaemon, vigil } from "../support/vigil.ts";

const TOKEN = "0123456789abcdef";
const JSON_TYPE = { "content-type": "application/json" };

describe.skipIf(!hasPostgres())("the HTTP server", () => {
  const stack = useStack({ settings: { http: { token: TOKEN } } });
  async function send(path, { headers, ...options } = {}) {
    const answer = await request(stack.daemon.url + path, {
      ...options,
      headers: { authorization: `Bearer ${TOKEN}`, ...headers },
    });
    return { status: answer.statusCode, text: await answer.body.text() };
  }

  test("the token covers everything but the probes", async () => {
    const anonymous = async (path, method = "GET") =>
      (await send(path, { method, headers: { authorization: "Bearer wrong" } })).status;
    for (const path of ["/", "/api/recall?q=x", "/metrics", "/openapi.json"]) expect(await anonymous(path)).toBe(401);
    for (const path of ["/mcp", "/api/metrics", "/api/alerts", "/api/memories"])
      expect(await anonymous(path, "POST")).toBe(401);
    expect([await anonymous("/healthz"), await anonymous("/readyz")]).toEqual([200, 200]);
    expect((await send("/api/status", { headers: { authorization: `Basic ${btoa(`anyone:${TOKEN}`)}` } })).status).toBe(
      200,
    );
    expect(stack.daemon.output()).not.toContain(TOKEN);
  });

  test("other hosts and origins are refused, and so is an open bind without a token", async () => {
    const statusWith = async (headers) => (await send("/api/status", { headers })).status;
    expect(
      await Promise.all(
        [
          { host: "site.example" },
          { origin: "https://site.example" },
          { origin: "null" },
          { origin: stack.daemon.url },
        ].map(statusWith),
      ),
    ).toEqual([403, 403, 403, 200]);
    const refused = await vigil(["run"], { env: { DATAHUB_GMS_URL: stack.gms.url, VIGIL_HTTP_HOST: "0.0.0.0" } });
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("set http.token") });
  });

  test.each([
    [400, "not valid JSON", JSON_TYPE, "{"],
    [400, "depends_on", JSON_TYPE, JSON.stringify({ title: "t", text: "x", depends_on: [] })],
    [400, "expected object", JSON_TYPE, "[".repeat(100_000) + "]".repeat(100_000)],
    [413, "too large", JSON_TYPE, JSON.stringify({ text: "x".repeat(1_100_000) })],
    [415, "send JSON", { "content-type": "text/plain" }, "{}"],
  ])("bad input gets %i and says why: %s", async (status, cause, headers, body) => {
    const answer = await send("/api/memories", { method: "POST", headers, body });
    expect([answer.status, JSON.parse(answer.text).error]).toEqual([status, expect.stringContaining(cause)]);
  });

  test("it describes its routes, and counts its work for Prometheus", async () => {
    const { paths } = JSON.parse((await send("/openapi.json")).text);
    expect(paths["/api/memories"].post.requestBody.content["application/json"].schema.required).toEqual([
      "title",
      "text",
      "dependsOn",
    ]);
    expect(Object.keys(paths)).toEqual(
      expect.arrayContaining(["/api/recall", "/api/metrics", "/api/alerts", "/readyz"]),
    );
    await stack.quiet();
    expect((await send("/metrics")).text).toMatch(/^vigil_jobs_total\{handler="sweep",outcome="done"\} \d/m);
  });

  test("a batch of CloudEvents is taken, but for its bad events", async () => {
    const modelUrn = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,batched,PROD)";
    const events = [0.1, "high", 0.3].map((value, n) => ({
      specversion: "1.0",
      id: String(n),
      source: "monitor",
      time: new Date(Date.now() - (3 - n) * 60_000).toISOString(),
      data: { modelUrn, metric: "mape", value },
    }));
    const headers = { "content-type": "application/cloudevents-batch+json; charset=utf-8" };
    const answer = await send("/api/metrics", { method: "POST", headers, body: JSON.stringify(events) });
    expect([answer.status, JSON.parse(answer.text)]).toEqual([
      202,
      { accepted: 2, rejected: ["event 1: value: use a finite number"] },
    ]);
    const { points } = await stack.call("metricPoints", { model: modelUrn, metric: "mape" });
    expect(points.map(({ value }) => value)).toEqual([0.1, 0.3]);
    const [{ id }] = (await stack.call("deadLetters")).deadLetters;
    await stack.call("dismissDeadLetter", { id });

    expect((await send("/api/metrics", { method: "POST", headers, body: "" })).status).toBe(400);
    const padded = JSON.stringify({ ...events[0], padding: "x".repeat(70_000) });
    expect((await send("/api/metrics", { method: "POST", headers: JSON_TYPE, body: padded })).status).toBe(413);
  });

  test("logs follow an event to its write, and never quote a memory", async () => {
    const orders = stack.table();
    const urn = await stack.record("Confidential finding.", orders);
    await stack.quiet();
    stack.write(orders, "schemaMetadata", schema({ other: "INT" }));
    await stack.becomes(urn, "EXPIRED");
    await stack.quiet();
    const lines = stack.daemon
      .output()
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const verdict = lines.find((line) => line.urn === urn && line.status === "EXPIRED");
    expect(lines.findLast((line) => line.urn === urn && line.msg === "wrote to DataHub").origin).toBe(verdict.origin);
    expect([verdict.origin.length > 0, stack.daemon.output().includes("Confidential")]).toEqual([true, false]);
  });

  test("the CLI prints tables, or JSON", async () => {
    const cli = (...args) =>
      vigil(["memory", ...args, "--url", stack.daemon.url], { env: { VIGIL_HTTP_TOKEN: TOKEN } });
    const recorded = await cli(
      "record",
      "--title",
      "Red\x1b[31m",
      "--text",
      "Wombats sum.",
      "--depends-on",
      stack.table(),
      "--json",
    );
    const { urn } = JSON.parse(recorded.stdout);
    const outputs = await Promise.all([
      cli("recall", "do", "wombats", "sum?"),
      cli("list", "--status", "valid"),
      cli("explain", urn),
      cli("validate", urn),
    ]);
    expect(outputs.map(({ stdout }) => stdout)).toEqual([
      expect.stringMatching(/^VALID {2}Red \[31m\n {2}Wombats sum\./),
      expect.stringMatching(/^STATUS +TITLE +DEPENDS ON +URN\nVALID/),
      expect.stringContaining("Nothing that it rests on has changed."),
      "Checked 1; 0 would change.\n",
    ]);
    expect((await cli("forget", urn)).code).toBe(0);
    expect(await cli("explain", urn)).toMatchObject({
      code: 1,
      stderr: `vigil: ${urn} is not one of Vigil's memories\n`,
    });
  });

  test("a shadow daemon learns the memories, shows its verdicts, and writes nothing", {
    timeout: 120_000,
  }, async () => {
    const orders = stack.table();
    const urn = await stack.record("Shadowed.", orders);
    await stack.quiet();
    await Promise.all([stack.daemon.stop(), stack.gms.settle()]);
    const writes = stack.gms.requests["POST /aspects"];
    const shadow = await spawnDaemon(
      { datahub: { server: stack.gms.url }, postgres: { url: stack.ledger } },
      { args: ["--dry-run"] },
    );
    stack.gms.delete(orders);
    await eventually(
      async () =>
        (await shadow.call("explain", { urn })).status === "EXPIRED" &&
        shadow.output().includes("would write to DataHub"),
    );
    await shadow.stop();
    expect([stack.gms.requests["POST /aspects"], stack.shown(urn).status]).toEqual([writes, "VALID"]);
    await stack.start();
    await stack.becomes(urn, "EXPIRED");
  });

  test("readiness follows the ledger", async () => {
    await stack.postgres.down();
    await eventually(async () => (await send("/readyz")).status === 503);
    expect([(await send("/healthz")).status, (await send("/api/recall?q=x")).status]).toEqual([200, 503]);
    await stack.postgres.up();
    await eventually(async () => (await send("/readyz")).status === 200);
  });
});
