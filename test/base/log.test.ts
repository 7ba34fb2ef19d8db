import { expect, test } from "vitest";
import { createLogger } from "../../src/base/log.ts";

function logged(err) {
  const lines = [];
  createLogger("info", { write: (line) => lines.push(line) })
    .child({ handler: "h" })
    .error({ err }, "failed");
  return JSON.parse(lines[0]);
}

test("a logged error has its message and where it was thrown", () => {
  const throwHere = () => new Error("two\nlines");
  const { err, stack } = logged(throwHere());
  expect([err, stack[0]]).toEqual(["two\nlines", expect.stringMatching(/^at throwHere .*log\.test\.ts:\d+:\d+\)$/)]);
  expect(logged("text")).not.toHaveProperty("stack");
});

test("its first message, its cause and its properties stay out of the log", () => {
  const error = new Error('invalid input: "SECRET\n    at SECRET Street"\nSECRET', { cause: new Error("SECRET") });
  // V8 writes the stack out when it is first read.
  expect(error.stack).toContain("SECRET");
  const line = logged(Object.assign(error, { message: "the query failed", config: { password: "SECRET" } }));
  expect(line.stack.length).toBeGreaterThan(0);
  expect(JSON.stringify(line)).not.toContain("SECRET");
});
