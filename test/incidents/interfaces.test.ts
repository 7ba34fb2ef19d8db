import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { range } from "es-toolkit";
import getPort from "get-port";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { DIAGNOSIS_OPERATIONS } from "../../src/incidents/api.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { vigil as cli, scratchFolder } from "../support/vigil.ts";
import { useTaxis } from "./rig.ts";
import { BLAMED, daysAgo, nulled, pointOn, RECOVERED, reportsOn, stalled, UNMARKED } from "./taxi.ts";

describe.skipIf(!hasPostgres())("interfaces", () => {
  const vigil = useTaxis();
  const run = (...args) => cli([...args, "--config", vigil.daemon.config]);

  test("diagnose --apply files one case however often it is asked", async () => {
    const { model, staging } = await vigil.pipeline(stalled(3));
    const args = ["diagnose", model, "--as-of", daysAgo(1), "--apply"];
    const { applied } = JSON.parse((await run(...args, "--json")).stdout);
    expect(vigil.shown(applied.reportUrn).status).toBe("VALID");
    expect((await run(...args)).stdout).toContain(`Report: ${applied.reportUrn}`);
    expect(await vigil.diagnoses(model)).toMatchObject([{ id: applied.id, trigger: { kind: "request" } }]);
    await vigil.shows(staging, BLAMED);
  });

  test("applying a past fault that is over, again and again, records it once", async () => {
    const { model, staging } = await vigil.pipeline(nulled(22, 20));
    for (const _ of range(3)) await vigil.call("diagnose", { urn: model, asOf: daysAgo(20), apply: true });
    expect(await vigil.diagnoses(model)).toMatchObject([{ culpritUrn: staging, status: "resolved" }]);
    await vigil.shows(staging, RECOVERED);
  });

  test("over MCP an agent diagnoses without writing, then applies and reads the evidence", async () => {
    const { model, staging, mart } = await vigil.pipeline(stalled(3));
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(`${vigil.daemon.url}/mcp`)));
    onTestFinished(() => client.close());
    // Once it has listed the tools, the client checks each answer against its schema.
    await client.listTools();
    const use = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;
    expect(await use("diagnose", { urn: model })).toMatchObject({ culpritUrn: staging, applied: null });
    expect(await vigil.marks(staging)).toMatchObject(UNMARKED);
    expect(reportsOn(vigil.gms, model)).toEqual([]);
    const { applied } = await use("diagnose", { urn: model, apply: true });
    for (const id of [applied.id, applied.reportUrn, model])
      expect(await use("explain_diagnosis", { id })).toMatchObject({
        status: "open",
        symptoms: [mart],
        incidents: [{ tableUrn: staging }],
      });
    expect(await client.callTool({ name: "explain_diagnosis", arguments: { id: "nothing" } })).toMatchObject({
      isError: true,
    });
  });

  describe("with sixty days of errors", () => {
    const taxi = {};
    const points = [];
    const span = ["--from", daysAgo(45), "--to", daysAgo(1)];
    const lead = `failed on ${daysAgo(3)}, 2 days before the model's alarm on ${daysAgo(1)}.`;
    beforeAll(async () => {
      Object.assign(taxi, await vigil.pipeline(stalled(3)));
      points.push(...range(60, 0, -1).map((ago) => pointOn(taxi.model, ago, ago === 1 || ago === 25 ? 0.15 : 0.05)));
      await vigil.send(...points);
      await vigil.judged();
    });

    test("diagnoses are paged, and each has what its charts need", async () => {
      const page = await vigil.call("diagnoses", { model: taxi.model, limit: 1 });
      expect(DIAGNOSIS_OPERATIONS.diagnoses.output.parse(page)).toEqual(page);
      expect(page).toMatchObject({ total: 2, diagnoses: [{ culpritUrn: taxi.staging }] });
      expect(await vigil.call("diagnoses", { model: taxi.model, status: "resolved" })).toMatchObject({ total: 1 });
      const explained = await vigil.call("explainDiagnosis", { id: page.diagnoses[0].id });
      expect(explained).toMatchObject({ points: { length: 60 }, trigger: { limits: { above: 0.1 } } });
      expect(explained.edges).toContainEqual({ upstream: taxi.staging, downstream: taxi.mart });
      expect(explained.evidence.find(({ urn }) => urn === taxi.staging).periods.at(-1)).toEqual({
        date: daysAgo(1),
        rows: 0,
        expected: expect.any(Number),
      });
    });

    test("replay takes the errors from the daemon", async () => {
      expect((await run("replay", taxi.model, ...span)).stdout).toContain(lead);
      const { days } = JSON.parse(
        (await cli(["replay", taxi.model, ...span, "--json", "--url", vigil.daemon.url])).stdout,
      );
      expect(days.filter(({ guard }) => guard !== "pass").map(({ lagDays }) => lagDays)).toEqual([1, 2, 3]);
      expect(days.filter(({ alarm }) => alarm).map(({ date }) => date)).toEqual([daysAgo(25), daysAgo(1)]);
    });

    test("replay needs no daemon, and reads a file as people save it", async () => {
      const cwd = scratchFolder();
      const save = (name, content) => writeFileSync(join(cwd, name), content);
      save(
        "vigil.yml",
        JSON.stringify({
          ...vigil.fleet.settings,
          datahub: { server: vigil.gms.url },
          http: { port: await getPort() },
        }),
      );
      const replay = (...args) => cli(["replay", taxi.model, ...span, ...args], { cwd });
      const lines = points.map((point) => JSON.stringify(point));
      save("windows.jsonl", Buffer.from(`\ufeff${lines.join("\r\n")}\r\n`, "utf16le"));
      save("list.json", JSON.stringify(points.toReversed(), null, 2));
      save("broken.jsonl", `${lines[0]}\ndate,mape`);
      for (const file of ["windows.jsonl", "list.json"])
        expect((await replay("--metrics", file)).stdout).toContain(lead);
      expect(await replay("--metrics", "broken.jsonl")).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("line 2: not JSON"),
      });
      const alone = await replay();
      expect(alone).toMatchObject({ code: 0, stderr: expect.stringContaining("without the model's metric") });
      expect(alone.stdout).toMatch(/ 3 +FAIL stale: \S+staging +- +-\n/);
      await expect(vigil.call("replay", { model: taxi.model, from: "2020-01-01", to: daysAgo(1) })).rejects.toThrow(
        "at most 366 days",
      );
    });
  });
});
