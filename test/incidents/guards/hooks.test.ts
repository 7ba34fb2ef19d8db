import { describe, expect, test } from "vitest";
import { entry } from "../../support/catalog.ts";
import { hasPostgres } from "../../support/services/postgres.ts";
import { steppedVigil, usePostgres } from "../stepped.ts";
import { pointOn, stalled, taxiFleet } from "../taxi.ts";

describe.skipIf(!hasPostgres())("what an incident leaves in DataHub", () => {
  const postgres = usePostgres();

  async function blamed() {
    const fleet = taxiFleet();
    const vigil = await steppedVigil(postgres, fleet);
    const taxi = await fleet.pipeline(vigil.gms, stalled(3));
    await vigil.send(pointOn(taxi.model, 1, 0.15));
    await vigil.gms.settle();
    const [{ incidentUrn, assertionUrn }] = await vigil.diagnoses(taxi.model);
    return { vigil, gms: vigil.gms, ...taxi, incidentUrn, assertionUrn };
  }

  test("its guard has a platform, and its note is deleted on recovery", async () => {
    const { vigil, gms, staging, load, assertionUrn } = await blamed();
    expect(gms.entity(assertionUrn).dataPlatformInstance).toEqual({ platform: "urn:li:dataPlatform:vigil" });
    expect(gms.urns("post")).toHaveLength(1);
    load();
    await vigil.runGuards(staging);
    expect(gms.urns("post")).toEqual([]);
  });

  test("an edit made while the resolution waits in the outbox is kept", async () => {
    const { vigil, gms, staging, load, incidentUrn } = await blamed();
    load();
    await vigil.incidents.runGuards([staging]);
    gms.ingest([entry(incidentUrn, "incidentInfo", { ...gms.entity(incidentUrn).incidentInfo, title: "Mine" })]);
    await vigil.diagnose();
    expect(gms.entity(incidentUrn).incidentInfo).toMatchObject({ title: "Mine", status: { state: "RESOLVED" } });
  });

  test("ending it does not bring back a table that was hard-deleted", async () => {
    const { vigil, gms, staging, incidentUrn } = await blamed();
    gms.delete(staging);
    await vigil.incidents.removeGuard({ urn: staging });
    await vigil.diagnose();
    await gms.settle();
    expect([gms.entity(staging), gms.entity(incidentUrn), gms.urns("post")]).toEqual([undefined, undefined, []]);
  });
});
