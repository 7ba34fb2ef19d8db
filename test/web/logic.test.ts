import fc from "fast-check";
import { expect, test } from "vitest";
import { addressOf, hashOf } from "../../web/address.ts";
import { drawingOf, MAX_DRAWN, placementOf } from "../../web/diagnoses/layout.ts";
import { linesOf, sharedQualifier } from "../../web/diagnoses/node-text.ts";
import { linkTo } from "../../web/links.ts";
import { column, table } from "../support/catalog.ts";

const text = fc.string({ unit: "grapheme", minLength: 1 });

test("an address survives the address bar", () => {
  fc.assert(
    fc.property(text, text, (id, q) => {
      const address = { section: "memories", id, params: { q } };
      expect(addressOf(new URL(hashOf(address), "http://localhost").hash)).toEqual(address);
    }),
  );
});

test("any text is an address", () => {
  fc.assert(fc.property(fc.string(), (hash) => addressOf(`#/${hash}`).section !== ""));
});

const ORDERS = table("orders");
const ORDERS_PAGE = "/dataset/urn:li:dataset:(urn:li:dataPlatform:postgres,orders,PROD)";

test.each([
  [ORDERS, undefined, ORDERS_PAGE],
  [column(ORDERS, "50% off"), undefined, `${ORDERS_PAGE}/Columns?highlightedPath=50%2525%2520off`],
  ["urn:li:incident:a", ORDERS, `${ORDERS_PAGE}/Incidents?incident_urn=urn%253Ali%253Aincident%253Aa`],
  ["urn:li:mlFeature:(t,f)", undefined, "/features/urn:li:mlFeature:(t,f)"],
  ["urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,d,PROD)", undefined, undefined],
  ["javascript:alert(1)", undefined, undefined],
])("%s is linked where DataHub's UI shows it", (urn, on, path) => {
  expect(linkTo("https://hub/", urn, on)).toBe(path && `https://hub${path}`);
});

test("any lineage, cycles included, is drawn within any width, with its culprit and without overlaps", () => {
  const lineage = fc.integer({ min: 1, max: 90 }).chain((size) => {
    const hop = fc.nat(size - 1).map(String);
    return fc.tuple(
      fc.constant(size),
      fc.array(fc.record({ upstream: hop, downstream: hop }), { maxLength: 60, size: "max" }),
    );
  });
  fc.assert(
    fc.property(lineage, fc.integer({ min: 300, max: 2000 }), ([size, edges], room) => {
      const evidence = Array.from({ length: size }, (_, n) => ({
        urn: `${n}`,
        name: "x".repeat(n),
        state: n === size - 1 ? "culprit" : "sound",
      }));
      const sizeOf = ({ name }) => ({ width: 100 + name.length, height: 46 + (name.length % 3) * 17 });
      const drawing = drawingOf(placementOf({ evidence, edges, chain: [], blamedChains: [] }, sizeOf), room);
      expect(drawing.width * (drawing.rows > 1 ? 1 : 0.85)).toBeLessThanOrEqual(room);
      const { nodes } = drawing;
      expect(nodes).toHaveLength(Math.min(size, MAX_DRAWN));
      expect(nodes.some(({ hop }) => hop.state === "culprit")).toBe(true);
      expect(
        nodes.every(
          ({ x, y, width, height }) => x >= 0 && y >= 0 && x + width <= drawing.width && y + height <= drawing.height,
        ),
      ).toBe(true);
      const meet = (a, b) =>
        a !== b && a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
      expect(nodes.some((a) => nodes.some((b) => meet(a, b)))).toBe(false);
      expect(drawing.edges.map(({ path }) => path).join()).not.toContain("NaN");
    }),
    { numRuns: 30 },
  );
});

test("a name is broken into lines that fit, and loses nothing", () => {
  const name = fc.string({ unit: fc.constantFrom(..."ab._ -é語"), minLength: 1, maxLength: 120, size: "max" });
  fc.assert(
    fc.property(name, fc.integer({ min: 1, max: 40 }), (whole, most) => {
      const lines = linesOf(whole, most, ({ length }) => length);
      expect(lines.join("")).toBe(whole);
      expect(lines.filter(({ length }) => length > most)).toEqual([]);
    }),
  );
});

test.each([
  [["dw.raw.orders", "dw.raw.order_lines"], "dw.raw."],
  [["dw.raw.orders", "dw.rawer.orders"], "dw."],
  [["dw.raw.orders", "dw.raw."], "dw."],
  [["dw.raw.orders", "lake.raw.orders"], ""],
  [["dw.raw.orders"], ""],
])("the tables %j share the qualifier '%s'", (names, qualifier) => {
  expect(sharedQualifier(names)).toBe(qualifier);
});
