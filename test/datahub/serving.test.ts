import fc from "fast-check";
import { expect, test } from "vitest";
import { chooseVersion } from "../../src/datahub/serving.ts";
import { nameOf } from "../../src/datahub/urn.ts";
import { deploymentUrn, modelUrn, version } from "../support/models.ts";

const [LIVE, STOPPED] = [deploymentUrn("live"), deploymentUrn("stopped")];
const entityOf = (options, at) => {
  const aspects = version("m", at + 1, options).map(({ aspectName, aspect }) => [aspectName, aspect.json]);
  return { urn: modelUrn(`m_${at + 1}`), aspects: Object.fromEntries(aspects), stamps: {} };
};
const choose = (entities, at?) => chooseVersion(entities, { isRunning: (urn) => urn === LIVE, at });

test.each([
  [[{}], "m_1", "it is the only version"],
  [Array(11).fill({}), "m_11", "it is the newest version, and DataHub marks none as serving"],
  [[{ aliases: ["Champion"] }, {}], "m_1", "it has the alias Champion"],
  [[{ stage: "production" }, { stage: "staging" }], "m_1", "it is in MLflow's Production stage"],
  [[{ stage: "production" }, { aliases: ["prod"] }, {}], "m_2", "it has the alias prod"],
  [[{ customProperties: { alias: "champion" } }, {}], "m_1", "it has the tag alias=champion"],
  [[{ customProperties: { data: "production" } }, {}], "m_2", "it is the newest version, and"],
  [[{ deployments: [LIVE] }, { aliases: ["champion"] }], "m_1", "it is deployed to live"],
  [[{ deployments: [STOPPED] }, {}], "m_2", "it is the newest version, and"],
  [[{ deployments: [LIVE] }, { deployments: [LIVE] }, {}], "m_2", "newest of 2 versions, each of which is deployed"],
  [[{ deployments: [LIVE], aliases: ["live"] }, { deployments: [LIVE] }], "m_1", "to live and has the alias live"],
  [[{}, { aliases: ["challenger"] }, { stage: "archived" }], "m_1", "newest version that is not retired or on trial"],
  [[{ stage: "archived" }, { stage: "archived" }], "m_2", "it is the newest version, and"],
])("among %j, %s serves because %s", (options, name, why) => {
  const chosen = choose(options.map(entityOf));
  expect([nameOf(chosen.urn), chosen.why]).toEqual([name, expect.stringContaining(why)]);
});

test("a version did not serve before it existed, unless none did", () => {
  const versions = [{}, { stage: "archived" }, { aliases: ["champion"] }].map(entityOf);
  expect([0, 1500, 2500, 3000].map((at) => nameOf(choose(versions, at).urn))).toEqual(["m_3", "m_1", "m_2", "m_3"]);
});

test("models with no version number are ordered by date, as SageMaker's are", () => {
  const dated = (name, date) => ({ urn: modelUrn(name), aspects: { mlModelProperties: { date } }, stamps: {} });
  expect(nameOf(choose([dated("a", 20), dated("b", 10)]).urn)).toBe("a");
});

test("the choice does not depend on the order in which DataHub lists the versions", () => {
  const options = fc.record({
    aliases: fc.subarray(["champion", "challenger"]),
    stage: fc.constantFrom("none", "production", "staging", "archived"),
    deployments: fc.subarray([LIVE, STOPPED]),
  });
  fc.assert(
    fc.property(fc.array(options, { minLength: 1 }), fc.option(fc.nat(9000), { nil: undefined }), (all, at) => {
      const versions = all.map(entityOf);
      expect(choose(versions.toReversed(), at)).toEqual(choose(versions, at));
    }),
  );
});
