import { range } from "es-toolkit";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_TEXT_BYTES } from "../../src/datahub/documents.ts";
import { auditsOf } from "../../src/memory/audits.ts";
import { memoryStatus, newMemory } from "../../src/memory/model.ts";
import { worstFirst } from "../../src/memory/rules/finding.ts";
import { reasonOf } from "../../src/memory/rules/reasons.ts";
import { table, user } from "../support/catalog.ts";

const dropped = (name, column, time, status = "EXPIRED") => ({
  ...{ kind: "column-dropped", status, lasting: true, relation: "self", dependency: table(name), urn: table(name) },
  ...{ column, before: "INT", after: null, actor: user("etl"), time, grade: null },
});

function transition(at, was, is, how = null) {
  const claim = { urn: `urn:li:document:m${at}`, title: "Secret title", text: "Secret text", dependsOn: [] };
  const before = newMemory({ ...claim, findings: was, escalateTo: [user(`owner${at}`)] }, 0);
  return { before, after: { ...before, findings: is, transitions: 1, statusAt: 86_400_000 }, how };
}

const infoOf = ({ entry }) => entry.intents[0].initial.documentInfo;

test("memories that one change moved share an audit, which says how many each cause concerns", () => {
  const [tax, fee] = [dropped("shop.orders", "tax", 5), dropped("shop.orders", "fee", 5)];
  const transitions = [[tax], [tax, fee], [tax], [dropped("shop.orders", "tax", 9)]].map((is, at) =>
    transition(at, [], is),
  );
  const [shared, later] = auditsOf(transitions, user("vigil")).map(infoOf);
  expect(shared.title).toBe("1970-01-02: 3 memories went from VALID to EXPIRED");
  expect(shared.contents.text).toMatch(/Column tax .*UTC\)\.\n- Column fee .* This concerns 1 of them\./);
  expect(shared.contents.text).toContain("Escalates to: owner0, owner1, owner2.");
  expect(later.title).toBe("1970-01-02: a memory went from VALID to EXPIRED");
  expect(later.contents.text).toContain("the memory urn:li:document:m3 went");
});

test("every transition is in exactly one audit, which states it truly, fits DataHub and quotes no claim", () => {
  const findings = fc.array(
    fc
      .tuple(
        fc.constantFrom("a", "b"),
        fc.string({ unit: "grapheme" }),
        fc.nat(2),
        fc.constantFrom("SUSPECT", "EXPIRED"),
      )
      .map((parts) => dropped(...parts)),
    { maxLength: 6 },
  );
  const changes = fc.array(fc.tuple(findings, findings, fc.constantFrom(null, "ann restored it.")), { maxLength: 40 });
  fc.assert(
    fc.property(changes, (given) => {
      const transitions = given.map((parts, at) => transition(at, ...parts));
      const audits = auditsOf(transitions, user("vigil"));
      expect(new Set(audits.map(({ entry }) => entry.key)).size).toBe(audits.length);
      for (const { before, after, how } of transitions) {
        const own = audits
          .map(infoOf)
          .filter((info) => info.relatedDocuments.some(({ document }) => document === after.urn));
        expect(own).toHaveLength(1);
        expect(own[0].title).toContain(`from ${memoryStatus(before)} to ${memoryStatus(after)}`);
        expect(own[0].contents.text.includes("ann restored it.")).toBe(how !== null);
        expect(Buffer.byteLength(own[0].contents.text)).toBeLessThan(MAX_TEXT_BYTES);
      }
      expect(JSON.stringify(audits)).not.toContain("Secret");
    }),
    { numRuns: 50 },
  );
});

test("a reason does not give the findings that were kept as all that there are", () => {
  const reasonFor = (count) =>
    reasonOf({ notes: [], findings: worstFirst(range(count).map((at) => dropped("shop.wide", `c${at}`, 5))) });
  expect(reasonFor(10)).toMatch(/And 6 more\.$/);
  expect(reasonFor(100)).toMatch(/And at least 21 more\.$/);
});
