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
  [[502, {}, "<h1>Bad gateway</h1>"], UnavailableError, "answered 502, and not as Vigil does"],
  [[200, { "content-type": "text/html" }, "<h1>Sign in</h1>"], InputError, "answered 200, and not as Vigil does"],
])("the answer %j is an error", async (answer, type, message) => {
  const { url } = await receiver(() => answer);
  const error = await daemonClient(url, undefined)("status", {}).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(type);
  expect(error.message).toContain(message);
});

test("an address without http:// is refused", async () => {
  await expect(daemonClient("localhost:8420", undefined)("status", {})).rejects.toThrow("must start with `http:`");
});
