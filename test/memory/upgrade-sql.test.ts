import { expect, test } from "vitest";
import { digest } from "../../src/base/digest.ts";
import { memoryStatus } from "../../src/memory/model.ts";
import { assess, judged } from "../../src/memory/validation/assess.ts";
import { SqlEdits } from "../../src/memory/validation/sql-edits.ts";
import { upgraded } from "../../src/memory/validation/upgrade.ts";
import { parser } from "../sql/support.ts";
import { column } from "../support/catalog.ts";
import { model, project, rewrite, warehouse } from "./dbt-catalog.ts";
import { judge, readerOf } from "./judge.ts";

const TEMPLATE = "SELECT a, b -- both\nFROM {{ ref('t') }} WHERE a >= 1";
/** What version 0.1.0 stored for it. */
const STORED = "select a, b from { { ref ('t') } } where a > = 1";
const code = (template) => [template, template.replace("{{ ref('t') }}", "t")];
const START = project({ t: ["a b"], m: ["a b", "t", code(TEMPLATE)] });
const LAST_CHECK = Date.parse("2026-03-05");

/** The statuses of a memory from version 0.1.0 on column a, as its model goes through some versions. */
async function statuses(versions: [template: string, at: string][], findings = []) {
  const snapshots = new Map();
  let memory = { ...judge(START, column(warehouse("m"), "a"), []), findings };
  for (const { snapshot } of readerOf(START).states.values()) {
    const { format: _, ...first } = { ...snapshot, sql: snapshot.sql && STORED };
    snapshots.set(digest(first), first);
    memory.baseline[first.urn] = { fingerprint: digest(first) };
  }
  const ledger = { query: async () => [{ urn: memory.urn, at: new Date(LAST_CHECK) }] };
  const seen = [];
  for (const [template, at] of versions) {
    const entities = structuredClone(START);
    rewrite("m", code(template))(entities);
    const sources = { catalog: readerOf(entities, entities, Date.parse(at)), snapshots };
    const history = { since: () => [], failures: new Map() };
    const facts = { ...sources, history, sql: new SqlEdits(sources, parser), doubts: new Map(), now: 0 };
    [memory] = await upgraded(ledger, [memory], sources);
    memory = judged(memory, assess(memory, facts), facts);
    seen.push(memoryStatus(memory));
  }
  return seen.join(" ");
}

const OTHER_COLUMN = TEMPLATE.replace("b --", "-b as b --");
const OWN_COLUMN = TEMPLATE.replace("a,", "-a as a,");

test("a memory whose SQL has not changed stays valid, and is judged by parsed SQL from then on", async () => {
  const versions = [TEMPLATE, OTHER_COLUMN, OWN_COLUMN].map((template) => [template, "2026-03-09"]);
  expect(await statuses(versions)).toBe("VALID VALID SUSPECT");
});

test("an edit that version 0.1.0 found harmless stays so, but one that it never saw is a doubt", async () => {
  expect(await statuses([[OTHER_COLUMN, "2026-03-02"]])).toBe("VALID");
  expect(await statuses([[OWN_COLUMN, "2026-03-09"]])).toBe("SUSPECT");
});

test("a doubt of version 0.1.0 stands until the edit is undone", async () => {
  const doubt = { kind: "sql-changed", status: "SUSPECT", urn: model("m") };
  const versions = [OWN_COLUMN, OWN_COLUMN, TEMPLATE, OTHER_COLUMN].map((template) => [template, "2026-03-02"]);
  expect(await statuses(versions, [doubt])).toBe("SUSPECT SUSPECT VALID VALID");
});
