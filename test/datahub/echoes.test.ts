import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { batchOf } from "../../src/events/poll.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { serve } from "../events/rig.ts";
import { documentInfo, entry, schema, table } from "../support/catalog.ts";
import { receiver } from "../support/receiver.ts";
import { hasPostgres, startPostgres } from "../support/services/postgres.ts";
import { eventually, spawnDaemon } from "../support/vigil.ts";

const SECRET = "zebra";
const [NOTE, ORDERS] = ["urn:li:document:note", table("orders")];

const ECHOES: [status: number, body: string][] = [
  ...[400, 401, 403, 404, 412, 422, 429, 500, 503].map((status): [number, string] => [
    status,
    JSON.stringify({ message: SECRET, error: SECRET, stackTrace: SECRET }),
  ]),
  [500, `<html>${SECRET}</html>`],
  [200, `${SECRET} is not JSON`],
  [200, JSON.stringify({ errors: [{ message: SECRET, extensions: { code: SECRET } }] })],
];

test.each(ECHOES)("no call's error quotes the answer %i %s", async (status, body) => {
  const server = await serve((_, response) => response.writeHead(status).end(body));
  const datahub = new DataHub(parseConfig({ datahub: { server } }));
  onTestFinished(() => datahub.close());
  const calls = await Promise.allSettled([
    datahub.read([NOTE], ["documentInfo"]),
    datahub.readVersion(NOTE, "documentInfo", 1),
    datahub.scroll("document", ["documentInfo"]).next(),
    datahub.schemaTimeline(ORDERS, 0),
    datahub.propose([{ urn: NOTE, aspect: "documentInfo", value: documentInfo(SECRET) }]),
    datahub.hardDelete(NOTE),
    datahub.poll({ limit: 1, pollTimeoutSeconds: 1 }),
    datahub.graph.neighbours([ORDERS], "UPSTREAM"),
    datahub.transport.checkCredentials(),
  ]);
  const failed = calls.filter((call) => call.status === "rejected");
  expect(failed.length).toBeGreaterThan(0);
  expect(inspect(failed, { showHidden: true, depth: 10 })).not.toContain(SECRET);
});

test("a damaged change-log record is not quoted, in its error or its dead letter", () => {
  const record = { entityType: "document", changeType: "UPSERT", aspect: { any: { value: `${SECRET} is not JSON` } } };
  const values = [SECRET, JSON.stringify(record), JSON.stringify({ ...record, entityUrn: { string: NOTE } })];
  const { changes, unreadable } = batchOf(
    { offsetId: "", events: values.map((value) => ({ value })) },
    { wants: () => true },
  );
  expect(unreadable.map(({ cause, sample }) => [cause, sample])).toEqual([
    ["the record is not JSON", ""],
    ["the record has no entity URN", ""],
  ]);
  expect(() => changes[0].aspect()).toThrow(/^the aspect is not JSON$/);
});

describe.skipIf(!hasPostgres())("a daemon whose writes GMS refuses, quoting them", () => {
  test("passes none of the text to its log, dead letters, status or notifications", { timeout: 180_000 }, async () => {
    const proposals = [entry(ORDERS, "schemaMetadata", schema({ id: "INT" }))];
    const [gms, postgres, slack] = await Promise.all([startSandbox({ proposals }), startPostgres(), receiver()]);
    const server = await serve(async (request, response) => {
      const body = (await text(request)) || undefined;
      if (request.url.startsWith("/aspects") && body.includes(SECRET)) {
        return response.writeHead(422).end(JSON.stringify({ message: `Invalid: ${body}` }));
      }
      const headers = { "content-type": "application/json" };
      const answer = await fetch(gms.url + request.url, { method: request.method, headers, body }).catch(
        Response.error,
      );
      response.writeHead(answer.status || 502).end(await answer.text());
    });
    const notifications = { slack: { url: slack.url } };
    const daemon = await spawnDaemon({
      datahub: { server },
      postgres: { url: postgres.url },
      notifications,
      log_level: "debug",
    });
    onTestFinished(() => daemon.stop().then(() => Promise.all([gms.close(), postgres.stop()])));

    const recording = daemon.call("record", { title: SECRET, text: `The ${SECRET} is striped.`, dependsOn: [ORDERS] });
    const answer = await recording.catch(String);
    await eventually(async () => (await daemon.call("deadLetters", {})).total > 0, 150_000);
    const seen = [
      answer,
      await daemon.call("deadLetters", {}),
      await daemon.call("status", {}),
      slack.requests,
      daemon.output(),
    ];
    expect(JSON.stringify(seen)).toContain("GMS answered 422");
    expect(JSON.stringify(seen)).not.toContain(SECRET);
  });
});
