import { expect, test } from "vitest";
import { datasetUrn } from "../../src/datahub/urn.ts";
import { MEMORY_OPERATIONS } from "../../src/memory/api.ts";
import { entry, schema, table, upstreams } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";

const TRIPS = table("shop.trips");
const OWN = entry(TRIPS, "schemaMetadata", schema({ day: "DATE", distance: "INTEGER", city: "TEXT" }));
const frame = (columns, runId) =>
  entry(TRIPS, "schemaMetadata", schema(columns, { schemaName: "" }), { systemMetadata: { runId } });
const LOGGED = entry(datasetUrn("mlflow", "shop.trips"), "upstreamLineage", upstreams(TRIPS));

test("a data frame's schema, written over a table's by MLflow's connector, changes nothing", async () => {
  const { gms, datahub, memories } = await idleVigil(undefined, { sandbox: { proposals: [OWN] } });
  const columns = async () =>
    (await datahub.read([TRIPS], ["schemaMetadata"])).get(TRIPS).aspects.schemaMetadata?.fields.map((f) => f.fieldPath);
  const lesson = { title: "Trips", text: "One row for each trip.", dependsOn: [TRIPS] };
  await memories.record(MEMORY_OPERATIONS.record.input.parse(lesson));
  const changes = async () => (await memories.validate({ apply: false })).changes;

  gms.ingest([frame({ distance: "double" }, "mlflow-2026_03_01-06_00_00-abcdef")]);
  expect([await columns(), await changes()]).toEqual([["day", "distance", "city"], []]);
  gms.ingest([frame({ city: "string" }, "7f0c1c1e"), LOGGED]);
  expect([await columns(), await changes()]).toEqual([["day", "distance", "city"], []]);
  gms.ingest([OWN]);
  expect(await changes()).toEqual([]);

  // Without either sign of MLflow, it is a schema that someone wrote with DataHub's SDK.
  gms.delete(LOGGED.entityUrn);
  gms.ingest([frame({ city: "string" }, "7f0c1c1f")]);
  expect([await columns(), await changes()]).toMatchObject([["city"], [{ to: "EXPIRED" }]]);
});
