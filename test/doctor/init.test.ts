import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { scratchFolder, vigil } from "../support/vigil.ts";

function home(datahubenv) {
  const [HOME, cwd] = [scratchFolder(), scratchFolder()];
  const save = (text) => writeFileSync(join(HOME, ".datahubenv"), text);
  if (datahubenv) save(datahubenv);
  const file = join(cwd, "vigil.yml");
  return { file, save, read: () => readFileSync(file, "utf8"), run: (...args) => vigil(args, { cwd, env: { HOME } }) };
}

test("it borrows the CLI's token without copying it, and only for the same server", async () => {
  const sandbox = await startSandbox({ token: "t0ken" });
  onTestFinished(() => sandbox.close());
  const { run, read, save } = home(`gms:\r\n  server: ${sandbox.url}\r\n  token: t0ken\r\n  timeout_sec: null\r\n`);
  const { stdout } = await run("init");
  expect(read() + stdout).not.toContain("t0ken");
  expect(await run("doctor")).toMatchObject({ code: 0, stdout: expect.stringContaining("with a token") });
  save("gms: { server: 'https://other.test', token: another }");
  expect(await run("doctor")).toMatchObject({ code: 1, stderr: expect.stringContaining("is for https://other.test") });
});

test("it never overwrites", async () => {
  const { run, read, file } = home();
  writeFileSync(file, "mine");
  expect(await run("init")).toMatchObject({ code: 1, stderr: expect.stringContaining("exists already") });
  expect(read()).toBe("mine");
});

test("its file is valid as written, and with every example uncommented", async () => {
  const { run, read, file } = home();
  await run("init", "--server", "https://datahub.test/api/gms/");
  expect(loadConfig(file, {}).datahub).toMatchObject({
    server: "https://datahub.test/api/gms",
    frontend_url: "https://datahub.test",
  });
  writeFileSync(file, read().replace(/^# (?=[a-z]+:| )/gm, ""));
  const env = {
    WAREHOUSE_URL: "postgres://warehouse.test/a",
    TRINO_PASSWORD: "secret",
    SLACK_WEBHOOK_URL: "https://slack.test/a",
    VIGIL_POSTGRES_URL: "postgres://ledger.test/a",
    VIGIL_REDIS_URL: "redis://queues.test",
  };
  expect(loadConfig(file, env)).toMatchObject({
    kafka: {},
    warehouses: [{ platform: "postgres" }, { platform: "hive" }],
    notifications: { slack: {} },
    handlers: ["./handlers"],
  });
});

test("a broken ~/.datahubenv is named", async () => {
  expect(await home("gms: {}").run("init")).toMatchObject({ code: 1, stderr: expect.stringContaining("gms.server") });
});
