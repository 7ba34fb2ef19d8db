import { range, sum } from "es-toolkit";
import { describe, expect, it, vi } from "vitest";
import { dateOf } from "../../../src/base/dates.ts";
import { parseMetricPoint } from "../../../src/events/metrics.ts";
import { dbtProject } from "../../diagnosis/dbt-project.ts";
import { shown } from "../../support/catalog.ts";
import { hasPostgres } from "../../support/services/postgres.ts";
import { DAY, HOUR, setClock, steppedVigil, usePostgres } from "../stepped.ts";

const TODAY = Math.floor(Date.now() / DAY);

describe.skipIf(!hasPostgres())("guards that remember", () => {
  const postgres = usePostgres();

  async function start() {
    setClock(TODAY * DAY + 8 * HOUR);
    const project = await dbtProject(postgres, TODAY - 1);
    const vigil = await steppedVigil(postgres, { settings: { warehouses: project.warehouses } });
    const ingest = async () => vigil.gms.ingest(await project.catalog());
    await ingest();
    await vigil.gms.settle();
    const states = async () =>
      Object.fromEntries((await vigil.guards()).map(({ tableUrn, state }) => [tableUrn.split(/[.,]/).at(-2), state]));
    const point = (value, metric = "mape") => ({
      modelUrn: project.model,
      metric,
      value,
      timestamp: new Date().toISOString(),
    });
    return { ...vigil, project, ingest, states, point };
  }

  it("read a small part of the history each day once they know when loads come", async ({ annotate }) => {
    const { project, incidents, tick, ingest, states } = await start();
    await project.run(
      "create index on raw_orders (placed_at); create index on fct_orders (day); create index on training (day)",
    );
    await project.run(
      `alter database ${new URL(project.warehouses[0].url).pathname.slice(1)} set enable_seqscan = off`,
    );
    await incidents.watch({ urn: project.model });
    const rowsRead = async () => {
      // A session reports what it has read when it ends.
      await project.run(
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = 'vigil' and datname = current_database()",
      );
      await project.run("select pg_stat_force_next_flush()");
      const { rows } = await project.run(
        "select sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::int as read from pg_stat_user_tables",
      );
      return rows[0].read;
    };
    const days = [];
    for (const day of range(TODAY + 1, TODAY + 15)) {
      let [read, before] = [0, await rowsRead()];
      for (const hour of range(24)) {
        setClock(day * DAY + hour * HOUR + 1000);
        if (hour === 5) {
          read += (await rowsRead()) - before;
          await project
            .load()
            .then(() => project.build())
            .then(ingest);
          before = await rowsRead();
        }
        await tick();
      }
      days.push(read + (await rowsRead()) - before);
      expect(new Set(Object.values(await states())), dateOf(day)).toEqual(new Set(["passing"]));
    }
    // Reading 70 days of each of the four dated tables twice, for values and for keys, every 15 minutes.
    const unremembered = 96 * 70 * 192 * 4 * 2;
    await annotate(
      `A day of guarding read ${((100 * sum(days.slice(-7))) / 7 / unremembered).toFixed(1)}% of the rows.`,
    );
    expect(sum(days.slice(-7)) / 7 / unremembered).toBeLessThan(0.02);
  }, 300_000);

  it("share one probe among the diagnoses of many models", async () => {
    const { project, gms, warehouses, incidents, diagnose, diagnoses, point, config } = await start();
    const models = range(8).map((n) => project.model.replace(",PROD", `_${n},PROD`));
    const { mlModelTrainingData } = gms.entity(project.model);
    gms.ingest(
      models.map((entityUrn) => ({
        entityType: "mlModel",
        entityUrn,
        changeType: "UPSERT",
        aspectName: "mlModelTrainingData",
        aspect: { json: mlModelTrainingData },
      })),
    );
    config.metrics.rules.push({ metric: "mape", above: 0.1 });
    for (const model of await incidents.recordMetrics(
      models.map((modelUrn) => ({ ...parseMetricPoint(point(0.5)), modelUrn })),
    ))
      await incidents.judge(model);
    const reads = vi.spyOn(warehouses, "read");
    await diagnose();
    expect(await Promise.all(models.map(diagnoses))).toMatchObject(
      models.map(() => [{ verdict: "real_world_anomaly" }]),
    );
    // Seven tables are probed, and five of them recomputed.
    expect(reads).toHaveBeenCalledTimes(12);
  });

  it("hold a table to its earlier SQL from a blamed deploy until the fix, and tell DataHub no recomputed figure", async () => {
    const { project, gms, ingest, send, point, diagnoses, runGuards, states, config, served } = await start();
    config.metrics.rules.push({ metric: "mape", above: 0.1 });
    project.edit("fct_orders", "o.amount,", "o.amount * 0 + 77777 as amount,");
    await project.build({ from: TODAY - 3 }).then(ingest);
    await send(point(0.5));
    const [{ reportUrn, failureClass }] = await diagnoses(project.model);
    expect([failureClass, shown(gms, reportUrn).text]).toEqual([
      "logic_change",
      expect.stringMatching(/Owner: analytics.*```diff\n.*\+.*77777.*## What to do next/s),
    ]);
    expect(JSON.stringify(gms.urns().map(gms.entity))).not.toMatch(/77780|mean_now/);

    await runGuards(project.urn("fct_orders"));
    expect(await states()).toEqual({ fct_orders: "failing" });
    project.edit("fct_orders", "o.amount * 0 + 77777 as amount,", "o.amount,");
    await ingest();
    await runGuards(project.urn("fct_orders"));
    expect(await states()).toEqual({ fct_orders: "failing" });
    await project.build({ from: TODAY - 3 });
    await runGuards(project.urn("fct_orders"));
    expect([await states(), served(), shown(gms, project.urn("fct_orders")).tags]).toEqual([
      { fct_orders: "passing" },
      [],
      [],
    ]);
  });

  it("pass a deploy that no metric complains of, and a fault that reaches no watched model", async () => {
    const { project, incidents, ingest, runGuards, states } = await start();
    await incidents.watch({ urn: project.model });
    project.edit("fct_orders", "o.amount,", "o.amount * 100 as amount,");
    await project.run(`update raw_orders set note = null where placed_at >= '${dateOf(TODAY - 3)}'`);
    await project.build({ from: TODAY - 3 }).then(ingest);
    await runGuards(...["raw_orders", "fct_orders", "recency", "training"].map((name) => project.urn(name)));
    expect(new Set(Object.values(await states()))).toEqual(new Set(["passing"]));
  });

  it.each([
    [
      "raw_orders",
      "update raw_orders set amount = amount * 100",
      "update raw_orders set amount = amount / 100",
      "throughout the history",
    ],
    [
      "raw_customers",
      "delete from raw_customers where customer_id >= 400",
      "insert into raw_customers table dim_customers except table raw_customers",
      "since it last passed",
    ],
  ])("see all of %s damaged at once, until it is restored or accepted", async (name, damage, repair, said) => {
    const { project, incidents, runGuards, guards } = await start();
    const urn = project.urn(name);
    await incidents.watch({ urn });
    const after = async (sql) => {
      setClock(Date.now() + HOUR);
      await project.run(sql);
      await runGuards(urn);
      return (await guards())[0];
    };
    expect(await after(damage)).toMatchObject({
      state: "failing",
      reason: expect.stringContaining(said),
      incidentUrn: expect.any(String),
    });
    expect([(await after("select 1")).state, (await after(repair)).state, (await after("select 1")).state]).toEqual([
      "failing",
      "passing",
      "passing",
    ]);
    expect((await after(damage)).state).toBe("failing");
    await incidents.acceptGuard({ urn });
    expect((await after("select 1")).state).toBe("passing");
  });

  it.each([
    [
      "raw_customers",
      "delete from raw_customers where customer_id >= 400",
      "insert into raw_customers select n, 'tier ' || n % 4, 20 + n % 50 from generate_series(400, 899) n",
    ],
    [
      "raw_orders",
      `update raw_orders set customer_id = customer_id + 10000 where placed_at >= '${dateOf(TODAY - 3)}'`,
      "update raw_orders set customer_id = customer_id % 10000",
    ],
  ])(
    "keep failing on a fault in %s that showed only in a table below, until it is repaired",
    async (name, damage, repair) => {
      const { project, send, point, runGuards, states, config } = await start();
      config.metrics.rules.push({ metric: "mape", above: 0.1 });
      await project.run(damage).then(() => project.build({ from: TODAY - 3 }));
      await send(point(0.5));
      await runGuards(project.urn(name));
      expect(await states()).toEqual({ [name]: "failing" });
      await project.run(repair).then(() => project.build({ from: TODAY - 3 }));
      await runGuards(project.urn(name));
      expect(await states()).toEqual({ [name]: "passing" });
    },
  );

  it("learn that a column is filled in days later", async () => {
    const { project, incidents, runGuards, guards, ingest } = await start();
    const fill = (today) =>
      project.run(`update raw_orders set returned = order_id % 3 = 0 where placed_at < '${dateOf(today - 4)}'`);
    await project
      .run("alter table raw_orders add returned boolean")
      .then(() => fill(TODAY))
      .then(ingest);
    const urn = project.urn("raw_orders");
    await incidents.watch({ urn });
    const seen = [(await guards())[0].state];
    for (const today of [TODAY + 1, TODAY + 2]) {
      setClock(today * DAY + 8 * HOUR);
      await project.load().then(() => fill(today));
      await runGuards(urn);
      seen.push((await guards())[0].state);
    }
    expect(seen).toEqual(["error", "passing", "passing"]);
  });
});
