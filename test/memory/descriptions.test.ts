import fc from "fast-check";
import { expect, test } from "vitest";
import { changesMeaning } from "../../src/memory/rules/descriptions.ts";

test.each([
  ["Delay, in minutes.", "Delay, in seconds."],
  ["Delay, in minutes.", "Delay, in seconds (minutes before the migration)."],
  ["Distance (mi)", "Distance (km)"],
  ["Temperature, °F", "Temperature, °C"],
  ["Price in USD", "Price in CHF"],
  ["Price in dollars", "Price in US cents"],
  ["Discount as a percentage", "Discount as a fraction"],
  ["Created at, UTC", "Created at, America/New_York"],
  ["True if over 15 minutes late", "True if over 30 minutes late"],
  ["Order value. Includes tax.", "Order value. Does not include tax."],
  ["Revenue including refunds", "Revenue excluding refunds"],
  ["Amount with tax", "Amount without tax"],
  ["Can be null for guests.", "Is never null for guests."],
  ["Gross revenue", "Net revenue"],
  ["Total before discounts", "Total after discounts"],
  ["Frist 7 Tage", "Frist 14 Tage"],
])("%s → %s is another meaning", (before, after) => expect(changesMeaning(before, after)).toBe(true));

test.each([
  ["Depatrure delay, in minutes", "Departure delay, in minutes."],
  ["Delay", "Delay, in minutes."],
  ["Delay in mins", "Delay in minutes"],
  ["Distance in kilometres", "Distance, in km."],
  ["Price in dollars", "Price in USD"],
  ["Delay, in minutes.", "Delay, in minutes. Negative if early. Never null."],
  ["Delay, in minutes.", "Minutes of delay, loaded every hour. See ticket 4512."],
  ["Over 1,000 orders", "Over 1000 orders"],
  ["Does not include tax.", "Excludes tax."],
  ["See https://example.com/wiki/12", "See https://example.com/wiki/13"],
  ["The customer's id", "Identifier of the customer, not of the account"],
])("%s → %s is the same meaning", (before, after) => expect(changesMeaning(before, after)).toBe(false));

test("layout and letter case are no change", () => {
  const word = fc.constantFrom(..."delay in minutes not never 15 net gross excludes tax. cents, (km)".split(" "));
  fc.assert(
    fc.property(fc.array(word), (words) => {
      const respelled = words.map((one, at) => (at === 0 ? one.replace(/^./, (first) => first.toUpperCase()) : one));
      expect(changesMeaning(words.join(" "), `${respelled.join("\n ")}.`)).toBe(false);
    }),
  );
});
