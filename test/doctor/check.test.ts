import { expect, test } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { check } from "../../src/doctor/check.ts";

const failing = (error) => check("Example", "the usual fix", () => Promise.reject(error));

test("an error's own remedy is shown as the fix", async () => {
  const error = new InputError("the disk: /data is full", { remedy: "free some space" });
  expect(error.message).toBe("the disk: /data is full: free some space");
  expect(await failing(error)).toMatchObject({ detail: "the disk: /data is full", fix: "free some space" });
});

test("a message that only reads like a remedy is left whole", async () => {
  const message = "ERROR: check constraint violated";
  expect(await failing(new Error(message))).toMatchObject({ detail: message, fix: "the usual fix" });
});
