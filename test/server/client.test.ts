import { expect, test } from "vitest";
import { InputError, UnavailableError } from "../../src/base/errors.ts";
import { daemonClient } from "../../src/server/client.ts";
import { receiver } from "../support/receiver.ts";

const JSON_TYPE = { "content-type": "application/json" };

test("it keeps the address's path, encodes the query, and leaves out what is undefined", async () => {
  const { url } = await receiver(({ url }) => [200, JSON_TYPE, JSON.stringify({ url })]);
  expect(await daemonClient(`${url}/vigil/`, undefined)("recall", { q: "a&b=é +", asset: undefined })).toEqual({
    url: "/vigil/api/recall?q=a%26b%3D%C3%A9%20%2B",
  });
});

test.each([
  [[400, JSON_TYPE, '{"error":"no such table"}'], InputError, "no such table"],
  [[404, JSON_TYPE, '{"status":404,"error":"Not Found"}'], InputError, "answered 404, and not as Vigil does"],
  [[502, {}, "<h1>Bad gateway</h1>"], UnavailableError, "answered 502, and not as Vigil does"],
  [[200, { "content-type": "text/html" }, "<h1>Sign in</h1>"], InputError, "answered 200, and not as Vigil does"],
])("the answer %j is an error", async (answer, type, message) => {
  const { url } = await receiver(() => answer);
  const error = await daemonClient(url, undefined)("status", {}).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(type);
  expect(error.message).toContain(message);
});

test.each(["localhost:8420", "127.0.0.1:8420"])("the address %s is refused for its lack of http://", async (url) => {
  await expect(daemonClient(url, undefined)("status", {})).rejects.toThrow("starts with http://");
});

test("https to a daemon without TLS names the cause", async () => {
  const { url } = await receiver(() => [200, JSON_TYPE, "{}"]);
  await expect(daemonClient(url.replace("http:", "https:"), undefined)("status", {})).rejects.toThrow("use http://");
});
