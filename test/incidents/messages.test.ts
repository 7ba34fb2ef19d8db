import { describe, expect, test } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";
import { receiver } from "../support/receiver.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { eventually, spawnDaemon } from "../support/vigil.ts";
import { usePostgres } from "./stepped.ts";
import { pointOn, post, stalled, taxiFleet } from "./taxi.ts";

describe.skipIf(!hasPostgres())("a message about a model", () => {
  const postgres = usePostgres();

  test("has the metric's value and limit, and a link to the diagnosis", async ({ onTestFinished }) => {
    const [fleet, gms, hook, slack] = [taxiFleet(), await startSandbox(), await receiver(), await receiver()];
    const daemon = await spawnDaemon({
      ...fleet.settings,
      datahub: { server: gms.url },
      postgres: { url: await postgres.freshDatabase() },
      notifications: { slack: { url: slack.url }, webhook: { url: hook.url, secret: `whsec_${"A".repeat(44)}` } },
    });
    onTestFinished(() => daemon.stop().then(gms.close));
    const [broken, sound] = [await fleet.pipeline(gms, stalled(3)), await fleet.pipeline(gms)];
    const causeOf = (event) =>
      eventually(() =>
        hook
          .bodies()
          .flatMap(({ data }) => data.causes)
          .find((cause) => cause.event === event),
      );
    const linkOf = async (model) => {
      const [{ id }] = (await daemon.call("diagnoses", { model })).diagnoses;
      return { id, url: `${daemon.url}/#/diagnoses/${id}` };
    };

    for (const [{ model }, event] of [
      [broken, "incident.opened"],
      [sound, "diagnosis.cleared"],
    ]) {
      await post(daemon, "/api/metrics", pointOn(model, 1, 0.25));
      const { metric, diagnosis } = await causeOf(event);
      expect(metric).toMatchObject({ name: "mape", value: 0.25, limit: 0.1, side: "above", model: { urn: model } });
      expect(diagnosis).toEqual(await linkOf(model));
      const { body } = await eventually(() => slack.requests.find(({ body }) => body.includes(`<${diagnosis.url}|`)));
      expect(body).toContain(`mape of ${metric.model.name} was 0.25, above its limit of 0.1.`);
    }
    broken.load();
    const { diagnosis, metric } = await causeOf("incident.resolved");
    expect([diagnosis, metric]).toEqual([await linkOf(broken.model), undefined]);
  });
});
