import { expect, test } from "vitest";
import { parseDue } from "../../src/diagnosis/due.ts";

const NOW = Date.parse("2026-03-14T12:00:00Z");

test.each(["2027-03-14", "2026-03-16", "2026-03-15T12:00:00Z"])(
  "%s is refused, since every table would be stale",
  (text) => {
    expect(() => parseDue(text, NOW)).toThrow("in the future");
  },
);

test("a date that has begun anywhere is taken", () => {
  expect(parseDue("2026-03-15", NOW)).toEqual({ date: "2026-03-15" });
});
