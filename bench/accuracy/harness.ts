// Builds one project's warehouse and catalog for a given day and change. Other scripts can use it like this:
//
//   const warehouse = await Warehouse.open(grocery);
//   const change = named(grocery.changes, "the basket fact stalls");
//   const catalog = await buildScenario(warehouse, { day: "2017-09-14", change });
//   const diagnosis = await withVigil(warehouse, catalog, (vigil) => vigil.diagnose(change.model, "2017-09-14"));
//   await warehouse.close();
import type { Proposal } from "./aspects.ts";
import { buildCatalog, type Ingestion } from "./catalog.ts";
import { applyDeploys } from "./dbt.ts";
import { addDays, type Change, startOf } from "./project.ts";
import type { Warehouse } from "./warehouse.ts";

export { modelUrn, tableOf } from "./aspects.ts";
export { withVigil } from "./cli.ts";
export { named, untouched } from "./project.ts";
export { Warehouse } from "./warehouse.ts";

/** The models were trained this many days before a change began, so that no deploy precedes their training. */
const MODEL_AGE_DAYS = 30;

export interface Scenario {
  /** The last day of data. */
  day: string;
  change: Change;
  /** Whether the catalog holds the SQL of the change's deploys. The default is true. */
  ingested?: boolean;
  /** Whether the catalog holds any SQL. The default is true. Column lineage is kept either way. */
  withSql?: boolean;
  /** The first day of data. By default the warehouse holds 105 days. */
  from?: string;
}

/** Rebuilds the warehouse and returns the catalog, as the entries of a DataHub metadata file. */
export async function buildScenario(warehouse: Warehouse, scenario: Scenario): Promise<Proposal[]> {
  const { day, change, ingested = true, withSql = true, from } = scenario;
  const { project } = warehouse;
  const start = startOf(change, day);
  const { before, after } = await warehouse.build(day, change, from);
  const original = { nodes: project.nodes, schema: before };
  const latest = ingested ? { nodes: applyDeploys(project.nodes, change, start), schema: after } : original;
  // The run date in compiled SQL is current even when a deploy is not, so that a trial tests one thing at a time.
  const ingestions: Ingestion[] = [
    { ...original, runDate: start },
    { ...latest, runDate: addDays(start, 1) },
    { ...latest, runDate: addDays(day, 1) },
  ];
  const catalog = await buildCatalog(project, addDays(start, -MODEL_AGE_DAYS), ingestions);
  return catalog.filter(({ aspectName }) => withSql || aspectName !== "viewProperties");
}
