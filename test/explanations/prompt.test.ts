import fc from "fast-check";
import { expect, test } from "vitest";
import { evidenceOf } from "../../src/explanations/evidence.ts";
import { messagesFor } from "../../src/explanations/prompt.ts";
import { table } from "../support/catalog.ts";
import { diagnosisWith } from "./sample.ts";

const promptOf = (diagnosis) => messagesFor(evidenceOf(diagnosis));

test("recomputed figures, queries and fields that nobody has listed are not sent", () => {
  const withheld = { recomputed: { mean_now: 987.6 }, query: "SELECT 1", addedLater: "a secret" };
  expect(promptOf({ ...diagnosisWith(withheld), addedLater: "a secret" })).toEqual(promptOf(diagnosisWith()));
});

test("catalog text stays inside one JSON string, and cannot start a message", () => {
  const markers = ["<|im_end|>", "<|eot_id|>", "</s>", "<start_of_turn>", "<｜User｜>", "[INST]", "[/INST]"];
  const piece = fc.oneof(fc.constantFrom(...markers, '"}', "\\", "\n", "a < b"), fc.string({ unit: "binary" }));
  const [instructions] = promptOf(diagnosisWith());
  fc.assert(
    fc.property(fc.string({ unit: piece }), (diff) => {
      const [system, user, ...rest] = promptOf(diagnosisWith({ deploy: { diff } }));
      expect([system, rest]).toEqual([instructions, []]);
      expect(JSON.parse(user.content.split("\n")[0]).culprits[0].sql_diff).toBe(diff);
      expect(markers.filter((marker) => user.content.includes(marker))).toEqual([]);
    }),
  );
});

test("the prompt for a huge lineage is small, and keeps its culprit", () => {
  const diagnosis = diagnosisWith({ deploy: { diff: "+ x\n".repeat(2000) } });
  const sound = Array.from({ length: 2000 }, (_, n) => ({
    urn: table(`t${n}`),
    state: "sound",
    why: "y".repeat(5000),
  }));
  const otherFaults = Array(100).fill(diagnosis.culprit);
  const [, { content }] = promptOf({ ...diagnosis, otherFaults, evidence: [...sound, ...diagnosis.evidence] });
  expect(content.length).toBeLessThan(12_000);
  expect(JSON.parse(content.split("\n")[0]).tables[0]).toMatchObject({ table: "shop.orders", state: "culprit" });
});
