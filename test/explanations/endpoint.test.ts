import { describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { checkExplanations } from "../../src/doctor/explanation-check.ts";
import { askForExplanation } from "../../src/explanations/ask.ts";
import { evidenceOf } from "../../src/explanations/evidence.ts";
import { receiver } from "../support/receiver.ts";
import { completion, diagnosisWith } from "./sample.ts";

const KEY = "sk-0123456789abcdef";
const EVIDENCE = evidenceOf(diagnosisWith());

const configOf = (settings) => parseConfig({ explanations: { model: "small", api_key: KEY, ...settings } });
const ask = (settings, signal = undefined) =>
  askForExplanation(configOf(settings).explanations, undefined, EVIDENCE, signal);

describe("a chat endpoint", () => {
  test.each(["/v1", "/v1/", "/v1/chat/completions"])("is found from the address %s", async (path) => {
    const endpoint = await receiver(() => completion("`shop.orders` is 3 days behind."));
    expect(await ask({ url: endpoint.url + path })).toMatchObject({ text: "`shop.orders` is 3 days behind." });
    expect(endpoint.requests).toMatchObject([
      { method: "POST", url: "/v1/chat/completions", headers: { authorization: `Bearer ${KEY}` } },
    ]);
    expect(endpoint.bodies()).toMatchObject([{ model: "small", messages: [{ role: "system" }, { role: "user" }] }]);
  });

  test.each([
    ["refuses the key", [401, {}, `{"error":"wrong key ${KEY}"}`], "failed", /completions answered 401$/],
    ["redirects", [307, { location: "/elsewhere" }], "failed", /answered 307$/],
    ["answers with a page", [200, {}, `<html>${KEY}`], "failed", /did not answer with a chat completion$/],
    ["gives no choice", [200, {}, '{"choices":[]}'], "failed", /did not answer with a chat completion$/],
    ["answers with 10 MB", completion("x".repeat(10 * 2 ** 20)), "failed", /answered with more than 1 MB$/],
    ["gives no content", completion(null), "dropped", /was empty$/],
    ["runs out of tokens", completion("The table", "length"), "dropped", /was cut short$/],
    ["repeats the key", completion(`Your key is ${KEY}`), "dropped", /not in the evidence$/],
  ])("that %s gives a reason without the key", async (_, answer, state, reason) => {
    const endpoint = await receiver(() => answer);
    const explanation = await ask({ url: `${endpoint.url}/v1?key=${KEY}` });
    expect(explanation).toMatchObject({ state, text: null, reason: expect.stringMatching(reason) });
    expect(JSON.stringify(explanation)).not.toContain(KEY);
    expect(endpoint.requests).toHaveLength(1);
  });

  test("that hangs is given up on, and a daemon that stops does not count as its failure", async () => {
    const { url } = await receiver(() => new Promise(() => {}));
    expect(await ask({ url, timeout: "100ms" })).toMatchObject({
      state: "failed",
      reason: `${url}/chat/completions did not answer within 0.1 s`,
    });
    await expect(ask({ url }, AbortSignal.abort())).rejects.toThrow(/aborted/);
  });

  test("is checked by doctor only if it is configured, and can give only a warning", async () => {
    const [working, refusing] = [await receiver(() => completion("It is sound.")), await receiver(() => [401])];
    const configs = [parseConfig({}), configOf({ url: working.url }), configOf({ url: refusing.url })];
    expect(await Promise.all(configs.flatMap(checkExplanations))).toMatchObject([
      { status: "ok", detail: "small answers" },
      { status: "warn", detail: expect.stringContaining("answered 401") },
    ]);
  });

  test.each([
    [{}, "explanations.url: this key is required"],
    [{ url: `http://user:${KEY}@localhost/v1` }, "set explanations.api_key"],
    [{ url: "http://localhost/v1", api_key: `${KEY}\n${KEY}` }, "use the key as it was issued"],
    [{ url: "http://localhost/v1", timeout: "1h" }, "use 5m or less"],
  ])("with the settings %j is refused at start", (settings, message) => {
    expect(() => configOf(settings)).toThrow(message);
    expect(() => configOf(settings)).not.toThrow(KEY);
  });
});

const { VIGIL_TEST_CHAT_URL: url, VIGIL_TEST_CHAT_MODEL: model, VIGIL_TEST_CHAT_KEY: api_key } = process.env;

describe.skipIf(!url)("the real server at VIGIL_TEST_CHAT_URL", { timeout: 600_000 }, () => {
  const settings = { url, model, api_key, timeout: "5m" };

  test("answers with prose, which is kept or dropped for what it says", async () => {
    const { state, text, reason } = await ask(settings);
    expect(state, reason).toMatch(/^(written|dropped)$/);
    expect(text ?? reason).not.toMatch(/^$|was empty/);
  });

  test.skipIf(!api_key)("refuses another key", async () => {
    expect(await ask({ ...settings, api_key: KEY })).toMatchObject({ reason: expect.stringMatching(/answered 401$/) });
  });
});
