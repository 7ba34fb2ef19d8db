import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import sendNotifications from "../../handlers/send-notifications.ts";
import { parseConfig } from "../../src/config/load.ts";
import { createContext } from "../../src/daemon/context.ts";
import { describeLetters } from "../../src/daemon/dead-letter-views.ts";
import { unreadable } from "../../src/events/input.ts";
import { openLedger } from "../../src/ledger/ledger.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { table } from "../support/catalog.ts";
import { receiver } from "../support/receiver.ts";

const MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fares,PROD)";

test.each([
  ["points/0@1", `{"modelUrn": "${MODEL}", "metric": "mape", "value": NaN}`, "A point of mape for fares", true],
  ["alerts[0]", `{"labels":{"alertname":"Café","note":"${"é".repeat(999)}"}}`, "Alert Café", true],
  ["alerts[0]", "null", "An alert without a name", true],
  ["points/0@2", "\0\0\0\0\u0002avro", "Unreadable record", false],
  ["changes/0@3", "", "Unreadable record", false],
])("a record from %s is named as far as its start allows (%#)", async (origin, text, title, isText) => {
  const letter = { handler: null, key: null, ...unreadable(origin, "bad", Buffer.from(text)) };
  const [view] = await describeLetters({}, [letter]);
  expect([view.title, view.sampleText !== null && text.startsWith(view.sampleText)]).toEqual([title, isText]);
});

test("a refused message about an incident names its table, its model and its reason", async () => {
  const [ledger, gms, slack] = await Promise.all([openLedger({}), startSandbox(), receiver(() => [410])]);
  const config = parseConfig({ datahub: { server: gms.url }, notifications: { slack: { url: slack.url } } });
  const { context, close } = createContext({ config, ledger, dryRun: false, log: pino({ enabled: false }) });
  onTestFinished(() => Promise.all([close(), gms.close(), ledger.close()]));
  const [entity, reason] = [table("shop.orders"), "It has had no rows since Monday."];
  await context.notices.stage(ledger, [
    { cause: "stalled", subject: MODEL, event: "incident.opened", reason, entity, owners: [] },
  ]);
  await ledger.query("update notices set created_at = created_at - interval '1 minute'");
  await sendNotifications.run(["slack:models"], { ...context, signal: new AbortController().signal });
  expect(await describeLetters(context, await context.deadLetters.list(10))).toMatchObject([
    {
      title: expect.stringMatching(/^Message to slack: shop.orders: 1 model affected/),
      details: [reason],
      entities: [entity, MODEL],
    },
  ]);
});
