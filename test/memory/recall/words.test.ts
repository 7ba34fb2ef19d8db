import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openLedger } from "../../../src/ledger/ledger.ts";
import { listMemories } from "../../../src/memory/list.ts";
import { newMemory } from "../../../src/memory/model.ts";
import { search } from "../../../src/memory/recall/search.ts";
import { deleteMemories, index } from "../../../src/memory/recall/search-index.ts";
import { asProse, termsOf, wordsOf } from "../../../src/memory/recall/words.ts";
import { insertMemories } from "../../../src/memory/store/memories.ts";
import { column, table } from "../../support/catalog.ts";
import { hasPostgres, startPostgres } from "../../support/services/postgres.ts";

const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: fc.constantFrom(..."aB1_.'\\ :&é税のテ한ก\u0301\0") }),
);

test("no term needs escaping in a tsvector or a tsquery", () => {
  fc.assert(
    fc.property(anyText, (text) => {
      for (const term of [...termsOf(text), ...wordsOf(text).map(({ term }) => term)])
        expect(term).toMatch(/^[^\s'\\\0\p{Cs}]{1,70}$/u);
    }),
  );
});

test("a text has the same terms however Unicode composes it", () => {
  fc.assert(fc.property(anyText, (text) => void expect(termsOf(text.normalize("NFD"))).toEqual(termsOf(text))));
});

test.each([
  ["fct_orders.tipCents", "orders.tip Cents"],
  ["STG_STRIPE__CHARGES", "STRIPE CHARGES"],
  ["a dim fact about print_jobs and is_int_value", "a dim fact about print jobs and is int value"],
])("a model reads %s as %s", (text, prose) => expect(asProse(text)).toBe(prose));

const TEXTS = {
  tip: "Coalesce tip_cents to 0.",
  camel: "The lastLoginAt field lags by a day.",
  cafe: "Café sales are net.",
  street: "Die Straße wird in Köln gezählt.",
  chinese: "订单表的税额以分为单位。",
  japanese: "テスト注文は売上の集計から除外する。",
  korean: "세금은 센트 단위로 저장됩니다.",
  thai: "ภาษีเก็บเป็นสตางค์",
  russian: "Налог хранится в копейках.",
  revenue: "Revenue leaves out cancelled subscriptions.",
  postgres: "The replica runs postgresql.",
  delay: "It is in minutes.",
};

const memoryOf = (name, text) =>
  newMemory(
    {
      urn: `urn:li:document:${name}`,
      title: "A lesson",
      text,
      dependsOn: [name === "delay" ? column(table("air.legs"), "dep_delay") : table("shop.facts")],
      origin: "recorded",
      withdraw: true,
      recordedBy: "urn:li:corpuser:agent",
    },
    0,
  );

describe.each(["embedded", ...(hasPostgres() ? ["Postgres"] : [])])("by words alone, on the %s ledger", (kind) => {
  let [postgres, ledger] = [];
  const add = async (memories) => insertMemories(ledger, memories).then(() => index(ledger, memories));
  beforeAll(async () => {
    postgres = kind === "Postgres" ? await startPostgres() : undefined;
    ledger = await openLedger({ postgres: postgres && { url: postgres.url } });
    await add(Object.entries(TEXTS).map(([name, text]) => memoryOf(name, text)));
  });
  afterAll(() => ledger.close().then(() => postgres?.stop()));
  const names = (memories) => memories.map(({ urn }) => urn.split(":").at(-1));
  const ranked = async (q) => (await search(ledger, undefined, q, undefined, 10)).ranked;
  const found = async (q) => names((await ranked(q)).map(({ memory }) => memory));
  const listed = async (q) => names((await listMemories({ ledger }, { q, limit: 20, offset: 0 })).memories);

  test.each([
    ["tipCents", "tip"],
    ["TIP_CENTS", "tip"],
    ["tipcents", "tip"],
    ["last_login_at", "camel"],
    ["when was the last login", "camel"],
    ["CAFE", "cafe"],
    ["ｃａｆｅ", "cafe"],
    ["strasse koln", "street"],
    ["税额", "chinese"],
    ["税", "chinese"],
    ["税额的单位是什么？", "chinese"],
    ["テスト注文を除外", "japanese"],
    ["ﾃｽﾄ", "japanese"],
    ["세금 단위", "korean"],
    ["ภาษี", "thai"],
    ["НАЛОГ", "russian"],
    ["subscr", "revenue"],
    ["revnue", "revenue"],
    ["reveune", "revenue"],
    ["subscribtions", "revenue"],
    ["PostgreSQL", "postgres"],
    ["departure delay", "delay"],
  ])("%s finds only %s", async (question, name) => expect(await found(question)).toEqual([name]));

  test("one shared word in a question about something else is below the floor", async () => {
    expect(await found("which lesson covers penguin migration routes")).toEqual([]);
  });

  test("a near match is less relevant than the word itself", async () => {
    const [[exact], [typo]] = [await ranked("revenue"), await ranked("revnue")];
    expect(typo.relevance).toBeLessThan(exact.relevance);
  });

  test("a list needs every word, and corrects none", async () => {
    expect(await listed("tipCents coalesce")).toEqual(["tip"]);
    expect(await listed("PostgreSQL")).toEqual(["postgres"]);
    expect(await listed("税额")).toEqual(["chinese"]);
    for (const q of ["tip revenue", "revnue", "the"]) expect(await listed(q)).toEqual([]);
  });

  test("any text can be asked", async () => {
    const asked = fc.asyncProperty(anyText, async (q) => {
      for (const { relevance } of await ranked(`${q}?`)) expect(relevance).toBeLessThanOrEqual(1);
      await listed(q);
    });
    await fc.assert(asked, { numRuns: 50 });
  });

  test("a huge text is indexed, and leaves no word behind", async () => {
    const counts = () => ledger.query("select * from word_counts order by word");
    const before = await counts();
    const han = Array.from({ length: 90_000 }, (_, at) => String.fromCodePoint(0x4e00 + ((at * at) % 19_997))).join("");
    const huge = [memoryOf("han", `zebra ${han}`), memoryOf("run", `zebra ${"x".repeat(99_000)}`)];
    await add(huge);
    expect((await found("zebra")).sort()).toEqual(["han", "run"]);
    await deleteMemories(
      ledger,
      huge.map(({ urn }) => urn),
    );
    expect(await counts()).toEqual(before);
  });

  test("common words find the memory that holds them all", async () => {
    const crowd = Array.from({ length: 1400 }, (_, at) => memoryOf(`crowd${at}`, at % 2 ? "Apples." : "Pears."));
    await add([...crowd, memoryOf("both", "Apples and pears.")]);
    expect((await found("apples or pears"))[0]).toBe("both");
  });
});
