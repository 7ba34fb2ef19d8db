import { describe, expect, test } from "vitest";
import { drain, sweep } from "../../installation/rig.ts";
import { idleVigil } from "../../support/context.ts";
import { hasPostgres } from "../../support/services/postgres.ts";
import { usePostgres } from "../stepped.ts";
import { nulled, taxiFleet } from "../taxi.ts";

describe.skipIf(!hasPostgres())("a guard that fails on a rewritten history", () => {
  const postgres = usePostgres();

  test.each([
    ["its ledger", false],
    ["a new ledger, which has no profiles", true],
  ])("goes on failing with %s, until the table is repaired", async (_, isLost) => {
    const fleet = taxiFleet();
    let vigil = await idleVigil(postgres, { settings: fleet.settings });
    const { gms } = vigil;
    const { staging, load } = await fleet.pipeline(gms);
    const run = async () => {
      await vigil.incidents.runGuards([staging]);
      await drain(vigil.context);
      const [{ state, reason }] = (await vigil.incidents.guards({ limit: 1, offset: 0 })).guards;
      return [state, reason];
    };
    await vigil.incidents.watch({ urn: staging });
    load(nulled(60));
    const failing = ["failing", expect.stringContaining("throughout the history")];
    expect(await run()).toEqual(failing);
    if (isLost) {
      vigil = await idleVigil(postgres, { gms, settings: fleet.settings });
      await sweep(vigil);
    }
    expect([await run(), await run()]).toEqual([failing, failing]);
    load();
    expect(await run()).toEqual(["passing", null]);
  });
});
