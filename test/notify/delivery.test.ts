import { connect } from "node:net";
import { pino } from "pino";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeEach, expect, onTestFinished, test } from "vitest";
import sendNotifications from "../../handlers/send-notifications.ts";
import { UnavailableError } from "../../src/base/errors.ts";
import { parseConfig } from "../../src/config/load.ts";
import { createContext } from "../../src/daemon/context.ts";
import { openLedger } from "../../src/ledger/ledger.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { entry, owners, table, user } from "../support/catalog.ts";
import { receiver } from "../support/receiver.ts";

const SECRET = `whsec_${Buffer.alloc(32, 7).toString("base64")}`;
const ORDERS = table("shop.orders");
const LANE = "webhook:memories";
const notice = (extra) => ({
  cause: "dropped",
  subject: "urn:li:document:m",
  event: "memory.expired",
  reason: "Column tax was dropped.",
  entity: ORDERS,
  owners: [user("former")],
  ...extra,
});

const ledger = await openLedger({});
afterAll(() => ledger.close());
beforeEach(() => ledger.query("truncate notices, deliveries, channel_pauses, due_work, dead_letters"));

async function rig({ answer, dryRun = false, settings = {} } = {}) {
  const [sandbox, hook, logs] = [await startSandbox(), await receiver(answer), []];
  const notifications = { webhook: { url: `${hook.url}/s3cret-path`, secret: SECRET } };
  const config = parseConfig({ datahub: { server: sandbox.url }, notifications, ...settings });
  const { context, close } = createContext({
    config,
    ledger,
    dryRun,
    log: pino({}, { write: (line) => logs.push(line) }),
  });
  onTestFinished(() => Promise.all([close(), sandbox.close()]));
  /** Stages notices as if that had been a minute ago. */
  const stage = async (...notices) => {
    await context.notices.stage(ledger, notices);
    await ledger.query("update notices set created_at = created_at - interval '1 minute'");
  };
  const run = (key = LANE) => sendNotifications.run([key], { ...context, signal: new AbortController().signal });
  return { sandbox, hook, logs, context, stage, run };
}

test("a webhook is signed, and names whoever owns the entity when it is sent", async () => {
  const { sandbox, hook, stage, run } = await rig();
  await stage(notice({ reason: "Column t\0ax was dropped." }));
  const team = "urn:li:corpGroup:data";
  sandbox.ingest([
    entry(ORDERS, "ownership", owners(user("oncall"), team, user("gone"))),
    entry(user("oncall"), "corpUserInfo", { active: true, displayName: "On call" }),
    entry(user("oncall"), "corpUserEditableInfo", { slack: "@oncall" }),
    entry(team, "corpGroupInfo", { displayName: "Data", slack: "#data", admins: [], members: [], groups: [] }),
    entry(user("gone"), "status", { removed: true }),
  ]);
  await run();
  const [{ body, headers }] = hook.requests;
  expect(new Webhook(SECRET).verify(body, headers)).toMatchObject({
    type: "memory.expired",
    data: {
      title: "shop.orders: 1 memory expired",
      owners: [
        { name: "On call", slack: "@oncall" },
        { name: "Data", slack: "#data" },
      ],
      causes: [{ reasons: ["Column t ax was dropped."], entity: { url: `http://localhost:9002/dataset/${ORDERS}` } }],
    },
  });
});

test("it is sent with the owners of the verdict when GMS is down", async () => {
  const { sandbox, hook, stage, run } = await rig();
  await stage(notice());
  await sandbox.close();
  await run();
  expect(hook.bodies()[0].data.owners).toEqual([{ urn: user("former"), name: "former", slack: null }]);
});

test("5,000 notices of one cause are one message, and a latecomer adds none", async () => {
  const { hook, stage, run, context } = await rig();
  for (let job = 0; job < 10; job++) {
    await stage(...Array.from({ length: 500 }, (_, at) => notice({ subject: `urn:li:document:${job}-${at}` })));
  }
  await context.work.mark(ledger, "revalidate-memories", [ORDERS], { delayMs: -60_000 });
  await run();
  expect(hook.requests).toEqual([]);
  await ledger.query("delete from due_work");
  await run();
  await stage(notice());
  await run();
  expect(hook.bodies().map(({ data }) => data.counts)).toEqual([{ "memory.expired": 5000 }]);
});

test("1,000 causes are one summary, and an incident among them keeps its own message", async () => {
  const { hook, stage, run } = await rig();
  const deletions = Array.from({ length: 1000 }, (_, at) => notice({ cause: `c${at}`, entity: table(`t${at}`) }));
  await stage(
    ...deletions,
    notice({ event: "incident.opened", subject: "urn:li:mlModel:(urn:li:dataPlatform:x,m,PROD)" }),
  );
  await Promise.all([run(), run("webhook:models")]);
  expect(
    hook
      .bodies()
      .map(({ type, data }) => [type, data.causeCount])
      .sort(),
  ).toEqual([
    ["incident.opened", 1],
    ["summary", 1000],
  ]);
});

test("a repeat is silent, but the same fault after a recovery is news", async () => {
  const { hook, stage, run } = await rig();
  for (const one of [notice(), notice(), notice({ cause: "back", event: "memory.recovered" }), notice(), notice()]) {
    await stage(one);
  }
  await run();
  expect(hook.bodies().map(({ type }) => type)).toEqual(["memory.expired", "memory.recovered", "memory.expired"]);
});

test("a retry has the same id and causes, whatever came meanwhile", async () => {
  const statuses = [503];
  const { hook, stage, run } = await rig({ answer: () => [statuses.pop() ?? 204] });
  await stage(notice());
  await expect(run()).rejects.toThrow(UnavailableError);
  await stage(notice({ cause: "other" }));
  await run();
  const [first, retry, next] = hook.requests;
  expect([retry.headers["webhook-id"], retry.body]).toEqual([first.headers["webhook-id"], first.body]);
  expect(next.headers["webhook-id"]).not.toBe(first.headers["webhook-id"]);
});

test.each(["120", new Date(Date.now() + 900_000).toUTCString()])(
  "Retry-After pauses the channel (%#)",
  async (after) => {
    const answers = [[429, { "retry-after": after }]];
    const { hook, stage, run } = await rig({ answer: () => answers.pop() ?? [200] });
    await stage(notice(), notice({ cause: "stale", event: "incident.opened" }));
    // No runner takes the work that staging made due, so it is dropped here as a finished job would drop it.
    await ledger.query("delete from due_work");
    for (const key of [LANE, LANE, "webhook:models"]) await run(key);
    expect(hook.requests).toHaveLength(1);
    expect(await ledger.query("select key from due_work where due_at > now() + interval '1 minute'")).toHaveLength(2);
    await ledger.query("update channel_pauses set until = now()");
    await run();
    expect(hook.requests).toHaveLength(2);
  },
);

test("a refused message is a dead letter that blocks nothing, can be retried, and hides the address", async () => {
  const statuses = [404];
  const { hook, logs, context, stage, run } = await rig({
    answer: ({ url }) => [statuses.pop() ?? 200, {}, `no ${url}`],
  });
  await stage(notice(), notice({ cause: "other" }));
  await run();
  const letters = await context.deadLetters.list(10);
  expect(letters).toMatchObject([{ cause: expect.stringContaining("notifications.webhook.url answered 404") }]);
  await run(letters[0].key);
  const ids = hook.requests.map(({ headers }) => headers["webhook-id"]);
  expect(ids).toEqual([ids[0], expect.not.stringMatching(ids[0]), ids[0]]);
  expect(JSON.stringify([logs, letters])).not.toContain("s3cret");
});

test("the proxy is used", async () => {
  const [proxy, tunnels] = [await receiver(), []];
  proxy.server.on("connect", ({ url }, socket) => {
    tunnels.push(url);
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(Number(url.split(":")[1]), "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  const { hook, stage, run } = await rig({ settings: { proxy: { url: proxy.url } } });
  await stage(notice());
  await run();
  expect(tunnels).toContain(`127.0.0.1:${hook.port}`);
  expect(hook.requests).toHaveLength(1);
});

test("shadow mode logs the message and sends nothing", async () => {
  const { hook, logs, stage, run } = await rig({ dryRun: true });
  await stage(notice());
  await run();
  expect(hook.requests).toEqual([]);
  expect(logs.join()).toContain("would notify");
});

test("retention empties the tables of old causes only", async () => {
  const { context, stage } = await rig();
  await stage(notice());
  await ledger.query("update deliveries set staged_at = now() - interval '1 day'");
  await stage(notice({ cause: "new" }));
  await context.notices.prune(ledger, new Date(Date.now() - 30_000));
  const left = await ledger.query("select cause from notices union all select cause from deliveries");
  expect(left).toEqual([{ cause: "new" }, { cause: "new" }]);
});
