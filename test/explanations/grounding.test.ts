import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { judgeAnswer } from "../../src/explanations/answer.ts";
import { unsupportedCitations } from "../../src/explanations/grounding.ts";

const EVIDENCE = {
  subject: "fare_model",
  as_of: "2026-12-31",
  alarm: { metric: "mape", value: 0.0565, upper_limit: 0.05 },
  verdict: "pipeline_failure",
  summary: "The pipeline broke: taxi.main.staging_trips is 3 days behind: its last rows are from 2026-12-28.",
  culprits: [
    {
      column: "fare",
      description: "is null in 42% of rows",
      figures: { hours_since_last_load: 72, rows: 12480, deployed_at: "2026-12-29T09:05:41.120Z" },
      sql_diff: "@@ -17,6 +17,6 @@\n-  miles\n+  miles * 1.609 -- see https://example.com/fix",
    },
  ],
  tables: [{ table: "taxi.main.raw_trips" }, { table: "my-project.Shop.Größen" }],
};

const cited = (text, evidence = EVIDENCE) => unsupportedCitations(text, evidence).map((citation) => citation.cited);

describe("what prose may cite", () => {
  test.each([
    "`taxi.main.staging_trips` is 3 days behind, so `fare_model` quotes old fares.",
    "STAGING_TRIPS and main.raw_trips feed `staging_trips.fare`.",
    "The staging table is three days late, and the upstream table is sound.",
    "The table has stalled, and the tables below it inherit the delay. Rebuild the downstream tables.",
    "The pipeline's verdict is that the table that feeds the model is late, e.g. in DataHub.",
    "The MAPE rose to 0.0565, or 5.65%, or about 5.7 percent, above its limit of 5%.",
    "The fare column is NULL in 42% of 12,480 rows.",
    "Nothing has loaded for 72 hours, or seventy-two hours, or 72h: a 3-day gap.",
    "The last rows are from December 28, 2026, or 28th of December, or Dec. 28.",
    "It was deployed at 09:05 UTC, or 9:05:41, or 2026-12-29T09:05:41.120Z, late in 2026.",
    "The SQL now multiplies `miles` by 1.609, or about 1.6, as `miles * 1.609` shows.",
    "`my-project.shop.größen` is one of its inputs.",
  ])("keeps: %s", (text) => {
    expect(cited(text)).toEqual([]);
  });

  test.each([
    ["The fault began in raw_payments.", "raw_payments"],
    ["It began in taxi.prod.staging_trips.", "taxi.prod.staging_trips"],
    ["`staging_trip` is late.", "staging_trip"],
    ["Look at staging_trips.tip.", "staging_trips.tip"],
    ["Look at `payments`.", "payments"],
    ['Look at "payments".', "payments"],
    ["Look at **payments**.", "payments"],
    ["Look at PAYMENTS.", "payments"],
    ["Look at tipAmount.", "tipamount"],
    ["Look at orders2.", "orders2"],
    ["The payments table is late.", "payments"],
    ["The upstream payments table is late.", "payments"],
    ["The fare and tip columns are null.", "tip"],
    ["The tip and fare columns are null.", "tip"],
    ["It has nulls in column tip.", "tip"],
    ["The column tip is null.", "tip"],
    ["It reads a table called payments.", "payments"],
    ["It reads `stаging_trips`, with a Cyrillic letter.", "stаging_trips"],
    ["It is 4 days behind.", "4"],
    ["It is four days behind.", "4"],
    ["It is one day behind.", "1"],
    ["It is 3 weeks behind.", "3"],
    ["It is 72 days behind.", "72"],
    ["It is 28 days behind.", "28"],
    ["It is ４ days behind.", "4"],
    ["It is ٤ days behind.", "٤"],
    ["It began in version 1.2.3.", "1.2.3"],
    ["It lost 1e999 rows.", "1e999"],
    ["It lost 3% of its rows.", "3"],
    ["It lost 17 rows.", "17"],
    ["It lost 12,481 rows.", "12481"],
    ["It lost 12k rows.", "12k"],
    ["It lost thousands of rows.", "1000"],
    ["The error doubled.", "2"],
    ["The error is 6%.", "6"],
    ["The error is 56.5%.", "56.5"],
    ["The error is .3.", "0.3"],
    ["It stopped on 2026-12-27.", "2026-12-27"],
    ["It stopped on December 28, 2025.", "2025-12-28"],
    ["It stopped on 28 November.", "11-28"],
    ["It stopped at 10:05.", "10:05"],
  ])("refuses: %s", (text, invented) => {
    expect(cited(text)).toEqual([invented]);
  });
});

describe("for any evidence", () => {
  const part = fc.stringMatching(/^[a-z]{2,6}_[a-z\d]{1,6}$/);
  const table = fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("."));
  const number = fc.tuple(fc.integer({ min: 1, max: 999_999 }), fc.nat(4)).map(([n, places]) => n / 10 ** places);
  const date = fc.integer({ min: 19_000, max: 22_000 }).map((day) => new Date(day * 864e5).toJSON().slice(0, 10));
  const evidence = fc.record({ table, column: part, rows: number, since: date });
  const sentencesOf = ({ table: name, column, rows, since }) => [
    `\`${name}\` broke.`,
    `${name.split(".").at(-1).toUpperCase()} is late.`,
    `Its ${column} column is wrong.`,
    `Look at ${name}.${column}.`,
    `It had ${rows} (${rows.toLocaleString("en-US", { maximumFractionDigits: 4 })}).`,
    `That began on ${since}.`,
    "Ask its owner.",
  ];
  const faithful = evidence.chain((facts) => fc.tuple(fc.constant(facts), fc.shuffledSubarray(sentencesOf(facts))));
  const inserted = (sentences, at, added) => sentences.toSpliced(at % (sentences.length + 1), 0, added).join(" ");

  test("prose that only repeats it is kept", () => {
    fc.assert(
      fc.property(faithful, ([facts, sentences]) => void expect(cited(sentences.join(" "), facts)).toEqual([])),
    );
  });

  test("one invented name is found, wherever and however it is written", () => {
    const style = fc.constantFrom("It is in `#`.", "(#) broke.", "#'s rows are late.", "It reads #, too.", "#");
    fc.assert(
      fc.property(faithful, part, style, fc.nat(), ([facts, sentences], name, written, at) => {
        fc.pre(!JSON.stringify(facts).includes(name));
        expect(cited(inserted(sentences, at, written.replace("#", name)), facts)).toEqual([name]);
      }),
    );
  });

  test("one invented number is found, unless it is a rounding of one that is there", () => {
    fc.assert(
      fc.property(faithful, number, fc.nat(), ([facts, sentences], invented, at) => {
        fc.pre(Math.abs(invented / facts.rows - 1) > 0.06 && invented !== Number(facts.since.slice(0, 4)));
        expect(cited(inserted(sentences, at, `It lost ${invented} rows.`), facts)).toEqual([`${invented}`]);
      }),
    );
  });

  test("one invented date is found", () => {
    fc.assert(
      fc.property(faithful, date, fc.nat(), ([facts, sentences], invented, at) => {
        fc.pre(invented !== facts.since);
        expect(cited(inserted(sentences, at, `It stopped on ${invented}.`), facts)).toEqual([invented]);
      }),
    );
  });

  test("any text at all may be quoted from it", () => {
    const unit = fc.oneof(
      fc.constantFrom(...'  ._`"%:-,1290', "the ", " table", " days", "May "),
      fc.string({ unit: "grapheme", maxLength: 2 }),
    );
    fc.assert(
      fc.property(fc.string({ unit, size: "medium" }), (text) => void expect(cited(text, { text })).toEqual([])),
    );
  });

  test("a character that cannot be seen hides nothing, and none is shown", () => {
    const unseen = fc.constantFrom("\u200b", "\u202e", "\u00ad", "\ufe0f", "\u{e0041}", "\ud800");
    fc.assert(
      fc.property(unseen, fc.nat(20), (character, at) => {
        const judged = (text) => {
          const content = text.slice(0, at) + character + text.slice(at);
          return judgeAnswer("m", { content, isCutShort: false }, EVIDENCE);
        };
        expect(judged("It is 33 days behind.").state).toBe("dropped");
        expect(judged("It is 3 days behind.").text).toBe("It is 3 days behind.");
      }),
    );
  });
});

describe("an answer", () => {
  const judged = (content, isCutShort = false) => judgeAnswer("m", { content, isCutShort }, EVIDENCE);

  test("becomes one paragraph, without the model's thoughts or control characters", () => {
    expect(judged("<think>Is it 99 days?</think>\n\nThe load stopped.\r\n\u0007Restart it.\n")).toEqual({
      modelWritten: true,
      model: "m",
      state: "written",
      text: "The load stopped. Restart it.",
      reason: null,
    });
  });

  test.each([
    ["was empty", " \n"],
    ["was cut short", "The load", true],
    ["was longer than 1500 characters", "It is late. ".repeat(200)],
    ["was JSON, and not prose", JSON.stringify(EVIDENCE.alarm)],
    ["had a link", "See https://example.com/fix."],
    ["cited a table or column that is not in the evidence", "It is in raw_payments."],
    ["cited a date or time that is not in the evidence", "It began on 2020-01-01."],
    ["cited a number that is not in the evidence", "It lost 47 rows."],
  ])("is dropped whole if it %s", (why, content, isCutShort = false) => {
    expect(judged(content, isCutShort)).toMatchObject({
      state: "dropped",
      text: null,
      reason: `the model's answer ${why}`,
    });
  });
});
