import { join } from "node:path";
import { omit } from "es-toolkit";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { deployStory } from "../../src/demo/deploy-story.ts";
import { openSqlite } from "../../src/demo/warehouse.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { useStack } from "../support/stack.ts";
import { eventually, scratchFolder, vigil } from "../support/vigil.ts";
import { expectAccessible, expectInert, hasChromium, useBrowser } from "../web/browser.ts";
import { useChatEndpoint } from "./rig.ts";
import { completion } from "./sample.ts";

const KEY = "sk-0123456789abcdef";
const PROSE = "A deploy made `staging_rides` multiply `distance` by 1.609, so the model expects longer journeys.";

const chat = await useChatEndpoint();
const warehouse = await openSqlite(join(scratchFolder(), "taxi.db"));
afterAll(() => warehouse.close());

/** Makes the endpoint hold its answers until the function returned is given one. */
function hold() {
  let release = (_answer) => {};
  const held = new Promise((resolve) => {
    release = resolve;
  });
  chat.answer = () => held;
  return release;
}

describe.skipIf(!hasPostgres())("explanations in a daemon", () => {
  const settings = {
    warehouses: [warehouse.settings],
    metrics: { rules: [{ metric: "mape", above: 0.05 }] },
    explanations: { url: chat.url, model: "small", api_key: KEY, timeout: "5m" },
  };
  const stack = useStack({ settings });
  let [diagnosis, release] = [];

  async function inLedger(statement) {
    const client = new pg.Client(stack.ledger);
    await client.connect();
    return (await client.query(statement).finally(() => client.end())).rows;
  }
  const read = () => stack.call("explainDiagnosis", { id: diagnosis.id });
  const becomes = (state) =>
    eventually(async () => {
      const { explanation } = await read();
      return explanation.state === state && explanation;
    });
  const forget = () => stack.quiet().then(() => inLedger("delete from vigil.explanations"));
  const diagnose = (...flags) => vigil(["diagnose", diagnosis.subjectUrn, "--config", stack.daemon.config, ...flags]);

  beforeAll(async () => {
    release = hold();
    const headers = { "content-type": "application/json" };
    const send = async (points) => {
      for (const point of points.slice(-3))
        await fetch(`${stack.daemon.url}/api/metrics`, { method: "POST", headers, body: JSON.stringify(point) });
    };
    for await (const step of deployStory({ gms: stack.gms, call: stack.call, warehouse, send }))
      diagnosis = step.diagnosis;
  });

  test("the verdict reaches DataHub while the model is silent, and its answer changes nothing else", async () => {
    expect(diagnosis).toMatchObject({ failureClass: "logic_change", explanation: { state: "pending", text: null } });
    release(completion(PROSE));
    expect(await becomes("written")).toEqual({
      modelWritten: true,
      model: "small",
      state: "written",
      text: PROSE,
      reason: null,
    });
    await stack.quiet();
    expect(omit(await read(), ["explanation"])).toEqual(omit(diagnosis, ["explanation"]));
    expect(JSON.stringify(stack.gms.urns().map(stack.gms.entity))).not.toContain("longer journeys");

    expect(chat.prompts).toHaveLength(1);
    expect(chat.prompts[0]).toContain("miles * 1.609");
    const recomputed = Object.values(diagnosis.culprit.recomputed);
    expect(recomputed.length).toBeGreaterThan(0);
    expect(chat.prompts[0].match(/[\d.]+/g).filter((figure) => recomputed.includes(Number(figure)))).toEqual([]);
  });

  test("an answer that cites a recomputed figure is dropped, since it was not sent, and is not asked for again", async () => {
    chat.answer = () => completion(`Its mean is now ${diagnosis.culprit.recomputed.mean_now}.`);
    await forget();
    expect(await becomes("dropped")).toMatchObject({ text: null, reason: expect.stringContaining("a number") });
    const asked = chat.prompts.length;
    await inLedger("update vigil.explanations set saved_at = now() - interval '1 day'");
    await read();
    await stack.quiet();
    expect(chat.prompts).toHaveLength(asked);
  });

  test("a failure leaves no backlog and no key, and a later reader has it tried again", async () => {
    chat.answer = () => [401, {}, `wrong key ${KEY}`];
    await forget();
    const failed = await becomes("failed");
    await stack.quiet();
    const status = await stack.call("status");
    expect(status).toMatchObject({ ready: true, deadLetters: 0 });
    expect(stack.daemon.output()).toContain("answered 401");
    expect(JSON.stringify([failed, status, stack.daemon.output()])).not.toContain(KEY);

    chat.answer = () => completion(PROSE);
    await inLedger("update vigil.explanations set saved_at = now() - interval '2 minutes'");
    await becomes("written");
  });

  test("an explanation of other evidence is not shown", async () => {
    chat.answer = () => completion(PROSE);
    await becomes("written");
    await stack.quiet();
    await inLedger("update vigil.explanations set question = 'another'");
    expect((await read()).explanation).toMatchObject({ state: "pending", text: null });
    await becomes("written");
  });

  test("a new diagnosis is explained before anyone reads it, and can then be pruned", async () => {
    chat.answer = () => completion("Its SQL changed.");
    const { id } = (await stack.call("diagnose", { urn: diagnosis.culpritUrn, apply: true })).applied;
    const stored = () => inLedger(`select from vigil.explanations where case_id = '${id}'`);
    await eventually(async () => (await stored()).length === 1);
    await inLedger(`delete from vigil.cases where id = '${id}'`);
    expect(await stored()).toEqual([]);
  });

  test.each([[[]], [["--apply"]]])("vigil diagnose %j prints it after the verdict, marked", async (flags) => {
    chat.answer = () => completion(PROSE);
    const { code, stdout } = await diagnose(...flags);
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /pipeline_failure.*\n\nModel-written explanation, by small\. .*may be wrong:\n {2}A deploy/s,
    );
  });

  test("vigil diagnose asks for none with --json or --no-explain, and a failure is not its own", async () => {
    await stack.quiet();
    chat.answer = () => [503];
    const asked = chat.prompts.length;
    const plain = JSON.parse((await diagnose("--json", "--as-of", diagnosis.asOf)).stdout);
    expect((await diagnose("--no-explain")).stdout).not.toContain("explanation");
    expect(chat.prompts).toHaveLength(asked);
    const { code, stdout } = await diagnose("--json", "--explain", "--as-of", diagnosis.asOf);
    expect([code, JSON.parse(stdout)]).toEqual([
      0,
      { ...plain, explanation: expect.objectContaining({ state: "failed" }) },
    ]);
  });

  describe.skipIf(!hasChromium)("on the page", () => {
    const open = useBrowser(() => stack.daemon);

    test("it follows the verdict, marked as model-written, and its markup stays text", async () => {
      const prose = "Its SQL changed. <img src=x onerror=alert()><script>alert()</script> [Fix](/)";
      await stack.quiet();
      const answer = hold();
      await forget();
      const page = await open(`#/diagnoses/${diagnosis.id}`);
      const card = page.getByRole("region", { name: "Model-written explanation" });
      await card.getByText("Waiting for small").waitFor();
      await page.getByText("The pipeline broke:").first().waitFor();
      answer(completion(prose));
      await card.getByText(prose).waitFor();
      expect(await card.textContent()).toContain("By small. It is not part of the verdict, and may be wrong.");
      expect(await card.getByRole("link").count()).toBe(0);
      await expectInert(page);
      await expectAccessible(page, "explanation");
    });
  });

  test("once it is turned off, none is shown or asked for", async () => {
    await stack.quiet();
    await stack.daemon.stop();
    settings.explanations = undefined;
    await stack.start();
    const asked = chat.prompts.length;
    expect((await read()).explanation).toBeNull();
    const { stdout } = await diagnose("--apply");
    expect(stdout).toContain("pipeline_failure");
    expect(stdout).not.toContain("explanation");
    await stack.quiet();
    expect(chat.prompts).toHaveLength(asked);
  });
});
