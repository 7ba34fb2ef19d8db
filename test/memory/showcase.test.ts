import { readFileSync } from "node:fs";
import { join } from "node:path";
import { chunk, partition, uniq } from "es-toolkit";
import pMap from "p-map";
import { describe, expect, test } from "vitest";
import { entityOf, nameOf } from "../../src/datahub/urn.ts";
import { column } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";
import { useStack } from "../support/stack.ts";

const SHOWCASE = join(SHARED_DIR, "datahub/samples/showcase-ecommerce");

describe.skipIf(!hasShared() || !hasPostgres())("DataHub's sample catalog", () => {
  const stack = useStack({ sandbox: { load: [SHOWCASE] } });

  test("loading it again changes nothing, and a dropped column touches only what depends on it", {
    timeout: 180_000,
  }, async () => {
    const { gms } = stack;
    const documents = gms.urns("document").filter((urn) => gms.entity(urn).documentInfo.relatedAssets?.length);
    for (const urn of documents) await stack.call("adopt", { urn });
    const datasets = gms.urns("dataset");
    const inventories = datasets.find((urn) => /dbt,.*\.inventories,/i.test(urn));
    const columns = datasets.flatMap((urn) =>
      (gms.entity(urn).schemaMetadata?.fields ?? []).map((field) => column(urn, field.fieldPath)),
    );
    const nearby = columns.filter((urn) => /(dbt|snowflake),.*\.(inventories|order_details),/i.test(urn));
    await pMap([...datasets, ...nearby], (urn) => stack.record(`About ${urn}`, urn), { concurrency: 4 });
    const all = async () => (await stack.call("list", { limit: 1000 })).memories;
    await stack.quiet();
    const before = await all();
    expect(documents.length).toBeGreaterThan(10);
    expect(before.filter(({ status }) => status === "VALID")).toHaveLength(
      documents.length + datasets.length + nearby.length,
    );

    // A later ingestion run: the same content, with new audit stamps.
    const writes = gms.requests["POST /aspects"];
    for (const file of ["02-data.json", "03-context.json"]) {
      const restamped = JSON.parse(readFileSync(join(SHOWCASE, file), "utf8"), (key, value) =>
        key === "time" ? value + 1000 : value,
      );
      for (const entries of chunk(restamped, 100)) gms.ingest(entries);
    }
    await stack.quiet();
    expect(await all()).toEqual(before);
    expect(gms.requests["POST /aspects"]).toBe(writes);

    const { schemaMetadata } = gms.entity(inventories);
    stack.write(inventories, "schemaMetadata", {
      ...schemaMetadata,
      fields: schemaMetadata.fields.filter((field) => field.fieldPath !== "quantity_on_hand"),
    });
    await stack.quiet();
    const touched = (await all()).filter(({ status }) => status !== "VALID");
    const statuses = new Map(touched.map(({ dependsOn, status }) => [dependsOn.join(), status]));
    const [expired, suspect] = partition(touched, ({ status }) => status === "EXPIRED");
    expect(expired.map(({ dependsOn }) => dependsOn.join()).sort()).toEqual([
      inventories,
      column(inventories, "quantity_on_hand"),
    ]);

    // Among columns, only the dropped one's twin and the two that are derived from it.
    const doubted = nearby
      .filter((urn) => statuses.get(urn) === "SUSPECT")
      .map((urn) => nameOf(urn).toLowerCase().split(".").slice(-2).join("."));
    expect(uniq(doubted).sort()).toEqual([
      "inventories.quantity_on_hand",
      "order_details.quantity_on_hand",
      "order_details.stock_status",
    ]);

    // Among tables, only those that the catalog's own lineage and siblings put below it.
    const below = new Set([inventories]);
    for (const urn of below) {
      const feedsOn = ({ upstreamLineage, siblings }) =>
        upstreamLineage?.upstreams.some(({ dataset }) => dataset === urn) || siblings?.siblings.includes(urn);
      for (const dataset of datasets) if (feedsOn(gms.entity(dataset))) below.add(dataset);
    }
    expect(suspect.filter(({ dependsOn }) => !dependsOn.some((urn) => below.has(entityOf(urn))))).toEqual([]);
    expect(datasets.filter((urn) => statuses.has(urn)).length).toBeGreaterThan(5);
    expect(datasets.filter((urn) => !statuses.has(urn)).length).toBeGreaterThan(40);
  });
});
