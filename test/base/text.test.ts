import { expect, test } from "vitest";
import { clip } from "../../src/base/text.ts";

test.each([
  ["abcde", 5, undefined, "abcde"],
  ["abcdef", 5, undefined, "abcd…"],
  ["abcdef", 5, "", "abcde"],
  ["abc😀def", 5, undefined, "abc…"],
  ["ab😀def", 5, undefined, "ab😀…"],
])("%s clipped to %i with the mark %s is %s", (text, length, mark, clipped) => {
  expect(clip(text, length, mark)).toBe(clipped);
});

test("wherever text is cut, the result fits and holds no half of a surrogate pair", () => {
  const text = "a😀😀b😀cd😀😀😀";
  for (let length = 1; length <= text.length; length++) {
    const clipped = clip(text, length);
    expect(clipped.length).toBeLessThanOrEqual(length);
    expect(clipped).not.toMatch(/\p{Cs}/u);
  }
});
