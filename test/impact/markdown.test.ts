import fc from "fast-check";
import { marked } from "marked";
import { expect, test } from "vitest";
import { markdownOf } from "../../src/cli/impact-markdown.ts";
import { table } from "../support/catalog.ts";

function reportOf(text, count) {
  const urn = table(text);
  const many = (item) => Array.from({ length: count }, () => item);
  const memory = { urn: text, title: text, from: "VALID", causes: [text, text, text], escalateTo: [] };
  return {
    counts: { expired: count, suspect: count, models: count, changes: count, unchecked: count },
    memories: [...many({ ...memory, to: "EXPIRED" }), ...many({ ...memory, to: "SUSPECT" })],
    models: many({ urn, through: [{ urn, columns: [text], changed: [text] }] }),
    changes: many({ urn, causes: [text] }),
    unchecked: many({ name: text, why: text }).map((item, at) => ({ ...item, why: `${item.why}${at}` })),
  };
}

const outsideCode = (markdown) => marked.parse(markdown, { async: false }).replace(/<code>[^<]*<\/code>/g, "<code/>");

test("whatever the titles, names and SQL are, the comment is the same outside its code spans", () => {
  const pieces = [
    "`",
    "``",
    "\n",
    "\r\n\n# ",
    " ",
    "\\",
    "@team",
    "<img src=x>",
    "[a](https://a.example)",
    "|",
    "*",
    "\u202e",
    "a",
  ];
  const expected = outsideCode(markdownOf(reportOf("plain", 1)));
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...pieces) }), (text) => {
      expect(outsideCode(markdownOf(reportOf(text, 1)))).toBe(expected);
    }),
  );
});

test.each(["界", "`"])("a huge report fits in a comment, and says what it leaves out: %s", (character) => {
  const markdown = markdownOf(reportOf(character.repeat(2000), 1000));
  expect(Buffer.byteLength(markdown)).toBeLessThan(65_536);
  expect(markdown.match(/^- And \d+ more\./gm)).toHaveLength(5);
});

test("it says that nothing is affected only if everything was checked", () => {
  const empty = reportOf("", 0);
  expect(markdownOf(empty)).toContain("affects no memory and no ML model");
  const unsure = { ...empty, counts: { ...empty.counts, unchecked: 1 }, unchecked: [{ name: "a", why: "b" }] };
  expect(markdownOf(unsure)).not.toContain("affects no");
});
