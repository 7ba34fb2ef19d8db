import { expect, onTestFinished, test } from "vitest";
import { publishDue, RETRY_SLOW, retrySlow, slowWrites } from "../../src/outbox/slow-writes.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { startProxy } from "../chaos/proxy.ts";
import { idleVigil } from "../support/context.ts";

const [SLOW, QUICK] = ["urn:li:tag:slow", "urn:li:tag:quick"];

const tagEntry = (urn) => ({
  key: urn,
  kept: false,
  intents: [{ urn, create: "always", aspects: { tagProperties: { name: urn }, status: { removed: false } } }],
});

test("an entry that always times out is named, holds up no other, and is written once GMS takes it", async () => {
  const gms = await startSandbox();
  const proxy = await startProxy(gms.url);
  onTestFinished(() => Promise.all([proxy.close(), gms.close()]));
  const { context, ledger, outbox, datahub } = await idleVigil(undefined, { gms: { url: `${proxy.url}/vigil` } });
  const rule = proxy.add(
    ({ kind, body }) => kind === "write" && body.includes(SLOW),
    () => [504, "upstream request timeout"],
  );
  await outbox.stage(ledger, [SLOW, QUICK].map(tagEntry));
  const size = datahub.writeSize.current;
  await publishDue(context, [SLOW]);
  expect(await slowWrites(ledger)).toEqual({ count: 1, warning: expect.stringContaining(`the write to ${SLOW},`) });

  const { hits } = rule;
  await publishDue(context, [SLOW, QUICK]);
  expect([rule.hits, gms.entity(QUICK)]).toEqual([hits, expect.anything()]);
  await retrySlow(context, [SLOW]);
  expect(datahub.writeSize.current).toBe(size);

  rule.remove();
  const due = await ledger.query("delete from due_work where handler = $1 returning key", [RETRY_SLOW]);
  expect(due).toEqual([{ key: SLOW }]);
  await retrySlow(context, [SLOW]);
  expect([gms.entity(SLOW), await slowWrites(ledger)]).toEqual([expect.anything(), { count: 0 }]);
});
