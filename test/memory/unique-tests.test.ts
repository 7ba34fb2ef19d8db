import { describe, expect, test } from "vitest";
import { usePostgres } from "../incidents/stepped.ts";
import { shop } from "../installation/rig.ts";
import { column, entry, view } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { model, project, proposalsOf, warehouse } from "./dbt-catalog.ts";

const START = project({
  t: ["k a"],
  u: ["k x"],
  dim: ["k x", "u", "select k, x from u"],
  m: ["a", "t dim", "select a from t"],
});
const JOINED = "select a, x from t left join dim on dim.k = t.k";
const TEST = "urn:li:assertion:dim";

const ON_K = { scope: "DATASET_COLUMN", fields: [column(model("dim"), "k")], operator: "EQUAL_TO" };
const UNIQUE = { ...ON_K, aggregation: "UNIQUE_PROPOTION", parameters: { value: { value: "1.0", type: "NUMBER" } } };
const combination = (list) => ({
  scope: "DATASET_ROWS",
  operator: "_NATIVE_",
  nativeParameters: { combination_of_columns: list },
});
const onDataset = (test) => ({ type: "DATASET", datasetAssertion: { dataset: model("dim"), ...test } });
const named = (name, field?) => ({
  type: "CUSTOM",
  customProperties: { dbt_unique_id: `test.dw.${name}.be1bb37c7c`, dbt_test_upstream_unique_id: "model.dw.dim" },
  customAssertion: { type: "dbt", entity: model("dim"), field: field && column(model("dim"), field) },
});

describe.skipIf(!hasPostgres())("a new left join on a column that dbt tests", () => {
  const postgres = usePostgres();

  async function afterJoin(assertions) {
    const vigil = await shop(postgres, { sandbox: { proposals: [...proposalsOf(START), ...assertions] } });
    const urn = await vigil.record("One row for each order.", warehouse("m"));
    await vigil.gms.settle();
    await vigil.change(model("m"), "viewProperties", view(JOINED, { formattedViewLogic: JOINED }));
    const statuses = async () => [vigil.shown(urn).status, (await vigil.recall("order")).memories[0].status];
    return { vigil, statuses };
  }

  test.each([
    ["unique", onDataset(UNIQUE), "VALID"],
    ["unique, known only by its name", named("unique_dim_k", "k"), "VALID"],
    ["a combination, known only by its name", named("dbt_utils_unique_combination_of_columns_dim_k"), "VALID"],
    ["a test of one's own with a like name", named("unique_per_day_dim_k", "k"), "SUSPECT"],
    ["a combination that the join covers", onDataset(combination("['k']")), "VALID"],
    ["a combination that it does not", onDataset(combination("['k', 'x']")), "SUSPECT"],
    ["not null", onDataset({ ...ON_K, aggregation: "IDENTITY", operator: "NOT_NULL" }), "SUSPECT"],
  ])("%s", async (_, info, status) => {
    const { statuses } = await afterJoin([entry(TEST, "assertionInfo", info)]);
    expect(await statuses()).toEqual([status, status]);
  });

  test("is cleared when the test arrives, and doubted again when it is removed", async () => {
    const { vigil, statuses } = await afterJoin([]);
    expect(await statuses()).toEqual(["SUSPECT", "SUSPECT"]);
    await vigil.change(TEST, "assertionInfo", onDataset(UNIQUE));
    expect(await statuses()).toEqual(["VALID", "VALID"]);
    await vigil.change(TEST, "status", { removed: true });
    expect(await statuses()).toEqual(["SUSPECT", "SUSPECT"]);
  });
});
