import getPort from "get-port";
import { expect, onTestFinished, test } from "vitest";
import { openLedger } from "../../src/ledger/ledger.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, schema, shown, table } from "../support/catalog.ts";
import { eventually, spawnDaemon, vigil } from "../support/vigil.ts";

test("an embedded daemon refuses a second process, survives SIGKILL, and resumes from its position", {
  timeout: 120_000,
}, async () => {
  const orders = table("orders");
  const gms = await startSandbox({ proposals: [entry(orders, "schemaMetadata", schema({ id: "INT" }))] });
  onTestFinished(() => gms.close());
  const settings = { datahub: { server: gms.url } };
  const first = await spawnDaemon(settings);
  const { urn } = await first.call("record", { title: "t", text: "Kept.", dependsOn: [orders] });
  const env = { DATAHUB_GMS_URL: gms.url, VIGIL_HTTP_PORT: String(await getPort({ host: "127.0.0.1" })) };
  expect(await vigil(["run"], { cwd: first.folder, env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^vigil: another Vigil is using .*\n$/),
  });

  await first.stop("SIGKILL");
  gms.ingest([entry(orders, "status", { removed: true })]);
  const second = await spawnDaemon(settings, { folder: first.folder });
  await eventually(() => shown(gms, urn).status === "EXPIRED");
  expect((await second.call("explain", { urn })).history.map(({ action }) => action)).toEqual([
    "validated",
    "recorded",
  ]);
  await eventually(async () => (await second.call("status", {})).source.consumed > 0);
  expect(await second.stop()).toBe(0);
});

test("a transaction on the embedded ledger is all or nothing, and unseen until it commits", async () => {
  const ledger = await openLedger({});
  onTestFinished(() => ledger.close());
  const rows = () => ledger.query("select source from positions");
  let outside: Promise<unknown> | undefined;
  const failing = ledger.transaction(async (sql) => {
    await sql.query("insert into positions values ('a', 'b')");
    outside = rows();
    await sql.query("insert into positions values ('a', 'b')");
  });
  await expect(failing).rejects.toThrow("duplicate key");
  expect([await outside, await rows()]).toEqual([[], []]);
});
