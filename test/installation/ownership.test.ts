import { describe, expect, onTestFinished, test, vi } from "vitest";
import { UnavailableError } from "../../src/base/errors.ts";
import { checkOwner } from "../../src/doctor/ownership-checks.ts";
import { Installation } from "../../src/installation/installation.ts";
import { OWNER_URN, readOwner } from "../../src/installation/owner.ts";
import { openLedger } from "../../src/ledger/ledger.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { usePostgres } from "../incidents/stepped.ts";
import { backUp } from "../support/backup.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { eventually, scratchFolder, spawnDaemon } from "../support/vigil.ts";
import { shop } from "./rig.ts";

const CHECK_MS = 150;

describe.skipIf(!hasPostgres())("ownership", () => {
  const postgres = usePostgres();

  /** An installation's process. While `away` is set it cannot reach GMS, which is all that others see of a crash. */
  function processOf(vigil) {
    const state = { away: false, reads: 0, catchUp: vi.fn(async () => {}), sweep: vi.fn(async () => {}) };
    const reach =
      (method) =>
      async (...args) => {
        if (state.away) throw new UnavailableError("away");
        if (method === "read") state.reads++;
        return vigil.datahub[method](...args);
      };
    const datahub = { read: reach("read"), propose: reach("propose") };
    const installation = new Installation({ ...vigil.context, datahub }, state, CHECK_MS);
    onTestFinished(() => installation.stop());
    const checks = (count) =>
      eventually(
        (
          (target) => () =>
            state.reads >= target
        )(state.reads + count),
      );
    return Object.assign(state, { installation, checks });
  }

  async function started(vigil) {
    const one = processOf(vigil);
    await one.installation.start();
    return one;
  }

  test("a second installation is refused with the first's name, and the first writes only to answer it", async () => {
    const first = await shop(postgres);
    const owner = await started(first);
    const writes = first.gms.requests["POST /aspects"];
    await owner.checks(3);
    expect(first.gms.requests["POST /aspects"]).toBe(writes);
    const second = await shop(postgres, { gms: first.gms });
    const { host, pathname } = new URL(first.config.postgres.url);
    await expect(started(second)).rejects.toThrow(`whose ledger is Postgres at ${host}${pathname}, and it is running`);
    expect(owner.catchUp).not.toHaveBeenCalled();
    expect(await checkOwner(first.datahub, first.config)).toMatchObject({ status: "ok" });
    expect(await checkOwner(first.datahub, second.config)).toMatchObject({
      status: "warn",
      detail: expect.stringContaining(pathname),
    });
  });

  test("replicas start together, and one that stops leaves the others the owner", async () => {
    const vigil = await shop(postgres);
    const [one, two] = await Promise.all([started(vigil), started(vigil), started(vigil)]);
    const laptop = await shop(postgres, { gms: vigil.gms });
    await one.installation.stop();
    await expect(started(laptop)).rejects.toThrow("it is running");
    await two.checks(1);
    expect((await readOwner(vigil.datahub)).owner.stopped).toBe(false);
  });

  test("a restart after a crash neither challenges nor catches up", async () => {
    const vigil = await shop(postgres);
    (await started(vigil)).away = true;
    const again = await started(vigil);
    expect([again.reads, again.catchUp.mock.calls.length]).toEqual([1, 0]);
  });

  test("a new ledger takes over at once from an embedded one that stopped, and from any other after a challenge", async () => {
    const first = await shop(undefined);
    await (await started(first)).installation.stop();
    const second = await started(await shop(postgres, { gms: first.gms }));
    expect([second.reads, second.catchUp.mock.calls.length]).toEqual([1, 1]);
    second.away = true;
    const third = await shop(postgres, { gms: first.gms });
    const replicas = await Promise.all([started(third), started(third)]);
    expect(replicas.some(({ catchUp }) => catchUp.mock.calls.length > 0)).toBe(true);
  });

  test("an installation that was taken over from while it was away takes DataHub back", async () => {
    const production = await shop(postgres);
    const owner = await started(production);
    owner.away = true;
    const laptop = await shop(postgres, { gms: production.gms });
    const intruder = await started(laptop);
    owner.away = false;
    await expect(intruder.installation.evicted).rejects.toThrow(new URL(production.config.postgres.url).pathname);
    await expect(laptop.outbox.publish([])).rejects.toThrow("publishing waits");
    expect(owner.catchUp).toHaveBeenCalledOnce();
    await production.outbox.publish([]);
  });

  test("a trial on an embedded ledger does not take DataHub back from Postgres", async () => {
    const trial = await shop(undefined);
    await (await started(trial)).installation.stop();
    await started(await shop(postgres, { gms: trial.gms }));
    await expect(started(trial)).rejects.toThrow("whose ledger is Postgres");
  });

  test("a backup restored under a running daemon publishes nothing until it has caught up", async () => {
    const vigil = await shop(postgres);
    const restore = await backUp(vigil.config.postgres.url);
    const owner = await started(vigil);
    owner.catchUp.mockRejectedValueOnce(new UnavailableError("GMS is away"));
    await restore();
    await eventually(() => vigil.outbox.suspension);
    await eventually(() => !vigil.outbox.suspension);
    // The first fails, the second runs during the challenge, and the third follows the takeover.
    expect(owner.catchUp).toHaveBeenCalledTimes(3);
  });

  test("a restored ledger does not say that it took over from itself", async () => {
    const vigil = await shop(postgres);
    const restore = await backUp(vigil.config.postgres.url);
    await (await started(vigil)).installation.stop();
    await restore();
    const warn = vi.spyOn(vigil.log, "warn");
    await started(vigil);
    expect(warn.mock.calls).toEqual([[expect.stringContaining("restored or replaced")]]);
  });

  test("a copy of the ledger that has the owner's token is refused while the original runs", async () => {
    const production = await shop(postgres);
    const owner = await started(production);
    const copy = await shop(postgres, { gms: production.gms });
    await (await backUp(production.config.postgres.url))(copy.config.postgres.url);
    await expect(started(copy)).rejects.toThrow(new URL(production.config.postgres.url).pathname);
    await owner.checks(2);
    expect([production.outbox.suspension, owner.catchUp.mock.calls]).toEqual([undefined, []]);
  });

  test("an embedded ledger catches up after a crash, but not after a stop", async () => {
    const { context } = await shop(postgres);
    const config = { ...context.config, postgres: undefined, data_dir: scratchFolder() };
    const catchUpsOfRun = async (crashes) => {
      const ledger = await openLedger(config);
      const one = await started({ ...context, context: { ...context, config, ledger } });
      one.away = crashes;
      await one.installation.stop().then(() => ledger.close());
      return one.catchUp.mock.calls.length;
    };
    expect([await catchUpsOfRun(false), await catchUpsOfRun(true), await catchUpsOfRun(false)]).toEqual([0, 0, 1]);
  });

  test("a catch-up that a crash cut short is done again", async () => {
    const first = await shop(postgres);
    await (await started(first)).installation.stop();
    const second = await shop(postgres, { gms: first.gms });
    const crashed = processOf(second);
    crashed.catchUp.mockRejectedValue(new Error("killed"));
    await expect(crashed.installation.start()).rejects.toThrow("killed");
    crashed.away = true;
    expect((await started(second)).catchUp).toHaveBeenCalledOnce();
  });

  test("a wiped DataHub is claimed again and swept", async () => {
    const vigil = await shop(postgres);
    const owner = await started(vigil);
    vigil.gms.delete(OWNER_URN);
    await eventually(() => vigil.gms.entity(OWNER_URN));
    expect(owner.sweep).toHaveBeenCalledOnce();
  });
});

test("a second daemon exits with one line, and a shadow runs", async () => {
  const gms = await startSandbox();
  onTestFinished(gms.close);
  const settings = { datahub: { server: gms.url }, log_level: "warn" };
  const first = await spawnDaemon(settings);
  onTestFinished(() => first.stop());
  await expect(spawnDaemon(settings)).rejects.toThrow(
    new RegExp(`^vigil run exited: vigil: the DataHub at .* belongs to .*${first.folder}.*--dry-run.*\\n$`),
  );
  const record = gms.entity(OWNER_URN);
  expect(await (await spawnDaemon(settings, { args: ["--dry-run"] })).stop()).toBe(0);
  expect(gms.entity(OWNER_URN)).toEqual(record);
}, 180_000);
