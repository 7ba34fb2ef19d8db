import fc from "fast-check";
import { expect, test } from "vitest";
import { labelsAmong } from "../../src/datahub/labels.ts";
import { datasetUrn } from "../../src/datahub/urn.ts";

const orders = (platform, env) => datasetUrn(platform, "shop.orders", env);

test.each([
  [[orders("postgres")], ["shop.orders"]],
  [[orders("postgres", "DEV")], ["shop.orders (DEV)"]],
  [
    [orders("postgres"), orders("postgres", "DEV")],
    ["shop.orders (PROD)", "shop.orders (DEV)"],
  ],
  [
    [orders("postgres"), orders("mysql")],
    ["shop.orders (postgres)", "shop.orders (mysql)"],
  ],
  [
    ["urn:li:mlFeature:(riders,age)", "urn:li:mlFeature:(drivers,age)"],
    ["age (riders)", "age (drivers)"],
  ],
])("%j are labelled %j", (urns, labels) => {
  expect(urns.map(labelsAmong(urns))).toEqual(labels);
});

test("no two entities have the same label", () => {
  const [word, env] = [fc.constantFrom("a", "b", "constructor"), fc.constantFrom("PROD", "DEV")];
  const urn = fc
    .tuple(word, word, env, fc.nat(3))
    .map(
      ([holder, name, where, kind]) =>
        [
          datasetUrn(holder, name, where),
          `urn:li:mlModel:(urn:li:dataPlatform:${holder},${name},${where})`,
          `urn:li:dataJob:(urn:li:dataFlow:(airflow,${holder},${where}),${name})`,
          `urn:li:corpuser:${name}`,
        ][kind],
    );
  fc.assert(fc.property(fc.uniqueArray(urn), (urns) => new Set(urns.map(labelsAmong(urns))).size === urns.length));
});
