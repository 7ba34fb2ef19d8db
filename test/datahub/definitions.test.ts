import { expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { converge } from "../../src/datahub/converge.ts";
import { ensureDefinitions } from "../../src/datahub/definitions.ts";
import { PROPERTIES, VOCABULARY } from "../../src/datahub/vocabulary.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { documentInfo, entry, shown } from "../support/catalog.ts";

const NOTE = "urn:li:document:note";

test.each(["1.6", "1.7", "1.8"] as const)("on %s, a property that someone deleted is usable again", async (mode) => {
  const gms = await startSandbox({ mode, proposals: [entry(NOTE, "documentInfo", documentInfo("A note."))] });
  const datahub = new DataHub(parseConfig({ datahub: { server: gms.url } }));
  onTestFinished(() => datahub.close().then(gms.close));
  const softDelete = (): void => gms.ingest([entry(PROPERTIES.status, "status", { removed: true })]);
  const hardDelete = (): void => {
    softDelete();
    gms.delete(PROPERTIES.status);
  };

  for (const [round, remove] of [() => {}, softDelete, hardDelete, hardDelete].entries()) {
    remove();
    await gms.settle();
    await ensureDefinitions(datahub, VOCABULARY);
    const intents = [{ urn: NOTE, create: "never" as const, properties: { [PROPERTIES.status]: [`round ${round}`] } }];
    await converge(datahub, [{ intents, published: true }]);
    expect(shown(gms, NOTE).status).toBe(`round ${round}`);
  }
  const versioned = Object.values(PROPERTIES).filter((urn) => gms.entity(urn)?.propertyDefinition.version);
  expect(versioned).toEqual(mode === "1.6" ? [] : [PROPERTIES.status]);

  const writes = gms.requests["POST /aspects"];
  await ensureDefinitions(datahub, VOCABULARY);
  expect(gms.requests["POST /aspects"]).toBe(writes);
});
