import fc from "fast-check";
import { expect, test } from "vitest";
import { pageOf } from "../../src/datahub/pages.ts";
import { compose } from "../../src/notify/message.ts";
import { slackPayload } from "../../src/notify/slack.ts";
import { column, table } from "../support/catalog.ts";

const UI = "https://datahub.test";
const group = (extra) => ({
  cause: "a",
  event: "memory.expired",
  entity: table("shop.orders"),
  reason: "Column tax was dropped.",
  owners: [],
  count: 1,
  subjects: ["urn:li:document:m"],
  stagedAt: new Date(0),
  ...extra,
});
const textsOf = (groups, owners = []) =>
  slackPayload(compose("id", groups, owners, { datahub: UI, vigil: "https://vigil.example.com/" })).blocks.map(
    ({ text }) => text,
  );

test("a message counts by event, gives the causes, links, and mentions member ids", () => {
  const owners = [
    { name: "Data team", slack: "#data" },
    { name: "On call", slack: "U012AB3CDE" },
  ];
  const groups = [
    group({ count: 1500 }),
    group({ event: "memory.suspect", reason: "Column id was widened.", subjects: [] }),
  ];
  expect(textsOf(groups, owners).map(({ text }) => text)).toEqual([
    "shop.orders: 1,500 memories expired; 1 memory turned suspect",
    "Column tax was dropped.\nColumn id was widened.",
    `<${UI}/dataset/${table("shop.orders")}|shop.orders in DataHub>  ·  <${UI}/document/urn:li:document:m|Memory 1>`,
    "Owners: Data team (#data), On call",
    "<@U012AB3CDE>",
  ]);
});

test("catalog text makes no mention or link, and never exceeds Slack's limits", () => {
  const parts = [
    "<!channel>",
    "@here",
    "<@U012AB3CDE>",
    "<https://x.test|click>",
    "www.x.test",
    "|",
    ">",
    "😀",
    "&".repeat(700),
  ];
  const odd = fc.array(fc.oneof(fc.constantFrom(...parts), fc.string()), { maxLength: 8 }).map((some) => some.join(""));
  fc.assert(
    fc.property(odd, odd, fc.integer({ min: 1, max: 15 }), (name, reason, causes) => {
      const groups = Array.from({ length: causes }, (_, at) => group({ cause: `c${at}`, entity: table(name), reason }));
      for (const { type, text, verbatim } of textsOf(groups, [{ name, slack: `x${reason}` }])) {
        expect(text.length).toBeLessThanOrEqual(3000);
        expect(type === "plain_text" || verbatim).toBe(true);
        expect(text.replace(/<https:\/\/datahub\.test\/[^<>|]*\|([^<>|]*)>/g, "$1")).not.toMatch(
          /[<>]|@here|:\/\/|www\./,
        );
      }
    }),
  );
});

test.each([
  [
    "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fares,PROD)",
    "mlModels/urn:li:mlModel:(urn:li:dataPlatform:mlflow,fares,PROD)",
  ],
  [column(table("a"), "id"), `dataset/${table("a")}`],
  [table("s3/a b%2Cc#"), `dataset/${table("s3%2Fa%20b%7B%7Bencoded_percent%7D%7D2Cc%23")}`],
])("the page of %s", (urn, path) => expect(pageOf(`${UI}/`, urn)).toBe(`${UI}/${path}`));

test.each([
  [{ value: 0.81234567, limit: 0.9, side: "below" }, "auc of fares was 0.8123, below its limit of 0.9."],
  [{ value: 0.100001, limit: 0.1, side: "above" }, "auc of fares was 0.100001, above its limit of 0.1."],
  [{ value: 0, limit: null, side: null }, "The alert auc fired for fares, at 0."],
  [{ value: null, limit: null, side: null, name: "<!here>" }, "The alert &lt;!here&gt; fired for fares."],
])("the reading %j is shown, alone or in a summary", (reading, line) => {
  const metric = { model: "urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,fares,PROD)", name: "auc", ...reading };
  const cause = group({ event: "incident.opened", diagnosis: { id: "d1", metric } });
  for (const groups of [[cause], [cause, group({ cause: "b" })]]) {
    const shown = textsOf(groups)
      .map(({ text }) => text)
      .join("\n");
    expect(shown).toContain(line);
    expect(shown).toContain("<https://vigil.example.com/#/diagnoses/d1|Diagnosis");
  }
});
