import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import getPort from "get-port";
import { describe, expect, it, onTestFinished } from "vitest";
import { daemonClient } from "../../src/server/client.ts";
import { receiver } from "../support/receiver.ts";
import { CLEAN_ENV, eventually, scratchFolder, VIGIL, vigil } from "../support/vigil.ts";

describe("vigil demo", { timeout: 180_000 }, () => {
  it("prints the contract's JSON, whatever is configured around it, and leaves nothing behind", async () => {
    const [cwd, temporary] = [scratchFolder(), scratchFolder()];
    writeFileSync(join(cwd, "vigil.yml"), "misspelt: true");
    const env = { TMPDIR: temporary, TZ: "Pacific/Kiritimati", VIGIL_CONFIG: "missing.yml", DATAHUB_GMS_URL: "none" };
    const { code, stdout, stderr } = await vigil(["demo", "--json"], { cwd, env });
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    const { memories, diagnoses } = JSON.parse(stdout);
    expect(memories.map(({ status }) => status)).toEqual(["EXPIRED", "SUSPECT", "VALID", "VALID", "VALID"]);
    expect(diagnoses).toMatchObject([
      { verdict: "real_world_anomaly", culpritUrn: null, lagDays: null },
      { verdict: "pipeline_failure", culpritUrn: expect.stringContaining("staging_trips"), lagDays: 3 },
      {
        verdict: "pipeline_failure",
        culpritUrn: expect.stringContaining("staging_rides"),
        lagDays: null,
        failureClass: "logic_change",
        deploy: { actor: "urn:li:corpuser:deploy-bot", diff: expect.stringContaining("1.609") },
      },
    ]);
    expect([readdirSync(cwd), readdirSync(temporary)]).toEqual([["vigil.yml"], []]);
  });

  it("serves the page on --port until it is stopped, even without a terminal", async () => {
    const port = await getPort({ host: "127.0.0.1" });
    const env = { ...CLEAN_ENV, TMPDIR: scratchFolder() };
    const child = spawn(process.execPath, [VIGIL, "demo", "--port", `${port}`], { env });
    const exited = once(child, "exit");
    onTestFinished(() => void child.kill());
    let output = "";
    child.stdout.on("data", (text) => {
      output += text;
    });
    const url = `http://127.0.0.1:${port}`;
    await eventually(() => output.includes(`See all of it at ${url}`), 150_000);
    expect(output).toMatch(/3\. A BAD DEPLOY.*logic_change.* UTC by deploy-bot.*\+ {2}miles \* 1\.609 AS distance/s);
    expect((await fetch(url)).headers.get("content-type")).toContain("text/html");
    expect(await daemonClient(url, undefined)("diagnoses", {})).toMatchObject({ total: 3 });
    child.kill("SIGINT");
    expect(await exited).toEqual([0, null]);
  });

  it("says what is wrong with a port that is taken or is not a number, and leaves nothing behind", async () => {
    const [{ port }, env] = [await receiver(), { TMPDIR: scratchFolder() }];
    expect(await vigil(["demo", "--port", `${port}`], { env })).toMatchObject({
      code: 1,
      stderr: `vigil: port ${port} is in use: give another --port, or 0 for a free one\n`,
    });
    expect((await vigil(["demo", "--port", "80x"], { env })).stderr).toContain("Give a whole number up to 65535");
    expect(readdirSync(env.TMPDIR)).toEqual([]);
  });

  it("removes its folder when it is interrupted", async () => {
    const temporary = scratchFolder();
    const child = spawn(process.execPath, [VIGIL, "demo"], { env: { ...CLEAN_ENV, TMPDIR: temporary } });
    await eventually(() => readdirSync(join(temporary, readdirSync(temporary)[0])).includes("taxi.db"), 90_000);
    child.kill("SIGINT");
    expect(await once(child, "exit")).toEqual([130, null]);
    expect(readdirSync(temporary)).toEqual([]);
  });
});
