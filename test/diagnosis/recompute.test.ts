import { describe, expect, it, onTestFinished } from "vitest";
import { DAY_MS, dateOf } from "../../src/base/dates.ts";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { nameOf } from "../../src/datahub/urn.ts";
import { diagnose } from "../../src/diagnosis/diagnose.ts";
import { walkUpstream } from "../../src/diagnosis/lineage/upstream.ts";
import { observe } from "../../src/diagnosis/observe/observe.ts";
import { ProfileCache } from "../../src/diagnosis/observe/profile-cache.ts";
import { findRecheckTime } from "../../src/incidents/investigations/recheck.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { openWarehouses } from "../../src/warehouse/warehouses.ts";
import { entry, STAMP, tags, upstreams, user, view } from "../support/catalog.ts";
import { hasPostgres } from "../support/services/postgres.ts";
import { usePostgres } from "../support/suite-postgres.ts";
import { eventually } from "../support/vigil.ts";
import { dbtProject } from "./dbt-project.ts";

const YESTERDAY = Math.floor(Date.now() / DAY_MS) - 1;
const short = (urn) => nameOf(urn).split(".").at(-1);
const CENTS = ["fct_orders", "o.amount,", "o.amount * 100 as amount,"] as const;

describe.skipIf(!hasPostgres())("with the catalog's SQL", () => {
  const postgres = usePostgres();

  async function start({ daysAgo = 0, settings = {} } = {}) {
    const [project, gms] = await Promise.all([dbtProject(postgres, YESTERDAY - daysAgo, 40), startSandbox()]);
    const config = parseConfig({ datahub: { server: gms.url }, warehouses: project.warehouses, diagnosis: settings });
    const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config), config };
    onTestFinished(() => Promise.all([sources.datahub.close(), sources.warehouses.close()]).then(() => gms.close()));
    const ingest = async (actor?) => gms.ingest(await project.catalog(), actor);
    await ingest();
    async function judge(options = {}, due = { date: dateOf(YESTERDAY) }) {
      const { diagnosis } = await diagnose(project.model, due, sources, options);
      const faults = diagnosis.culprit ? [diagnosis.culprit, ...diagnosis.otherFaults] : [];
      const hop = (name) => diagnosis.evidence.find(({ urn }) => urn === project.urn(name));
      return {
        ...diagnosis,
        hop,
        blamed: faults.map(({ urn, failureClass }) => `${short(urn)} ${failureClass}`).sort(),
      };
    }
    return { ...project, gms, sources, ingest, judge };
  }

  it("a faithful pipeline is cleared, through late rows, new members, a moved run date and a volume that no statistic allows", async () => {
    const project = await start({ daysAgo: 1 });
    project.edit(
      "training",
      "using (customer_id)",
      `using (customer_id) where f.day < '${dateOf(YESTERDAY)}' or f.order_id % 10 = 0`,
    );
    await project.load();
    await project.build();
    await project.ingest();
    await project.run(`insert into raw_orders select order_id + 500, placed_at, customer_id, region, amount, note from raw_orders where order_id % 1000 = 7;
      insert into raw_customers select 1000 + n, 'tier 0', 30 from generate_series(1, 9) n`);
    const { verdict, summary, hop } = await project.judge({ byGuard: true });
    expect(verdict, summary).toBe("real_world_anomaly");
    expect(Object.keys(project.nodes).map((name) => hop(name).method)).toEqual(Array(5).fill("recomputation"));
    expect(hop("recency").notes).toEqual([]);
  });

  it("an input is read from the compared days on, unless the SQL needs it to be a table", async () => {
    const { run, gms, sources, urn } = await start();
    const recomputed = async (name, sql) => {
      await run(`create table ${name} as ${sql}`);
      const table = urn("raw_orders").replace("raw_orders", name);
      gms.ingest([
        entry(table, "upstreamLineage", upstreams(urn("raw_orders"))),
        entry(table, "viewProperties", view(sql)),
      ]);
      const { tables } = await walkUpstream(table, sources);
      const { recomputation } = (await observe(tables, { date: dateOf(YESTERDAY) }, sources)).get(table).value;
      const rows = (days) => days.map(({ day, rows }) => [day, rows]);
      expect(rows(recomputation.expected[0])).toEqual(rows(recomputation.actual));
      return recomputation.query;
    };
    await run("alter table raw_orders add primary key (order_id)");
    const select = "select placed_at::date as day, sum(amount) as total from raw_orders";
    expect(await recomputed("by_day", `${select} group by 1`)).toContain('"placed_at" >=');
    expect(await recomputed("by_key", `${select} group by order_id`)).not.toContain('"placed_at" >=');
  });

  it("a deploy is named with its diff, author and time, and its figures are kept apart", async () => {
    const project = await start();
    project.edit(...CENTS);
    await project.build({ from: YESTERDAY - 1 });
    await project.ingest(user("deployer"));
    const { blamed, culprit, nextStep, symptoms } = await project.judge();
    expect(blamed).toEqual(["fct_orders logic_change"]);
    expect(culprit).toMatchObject({
      column: "amount",
      since: dateOf(YESTERDAY - 1),
      owners: [user("analytics")],
      deploy: {
        urn: project.urn("fct_orders", "dbt"),
        actor: user("deployer"),
        diff: expect.stringMatching(/^-.*o\.amount,.*\n\+.*o\.amount \* 100/m),
      },
    });
    expect(culprit.recomputed.mean_now / culprit.recomputed.mean_by_earlier_sql).toBeCloseTo(100, 0);
    expect([nextStep, symptoms]).toEqual([
      expect.stringMatching(/^Ask analytics .* revert/),
      [project.urn("training")],
    ]);
    const { rows } = await project.run(culprit.query);
    expect(rows.slice(-2).map(({ side, mean }) => [side, mean > 1000])).toEqual([
      ["earlier sql", false],
      ["table", true],
    ]);
  });

  it("a deploy that was ingested only after a retrain is neither blamed nor cleared, unless the order shows", async () => {
    const project = await start();
    const train = (time) => project.gms.ingest([entry(project.model, "mlModelProperties", { created: { time } })]);
    const early = Date.now();
    await eventually(() => Date.now() > early);
    await project.ingest();
    project.edit(...CENTS);
    await project.build({ from: YESTERDAY - 1 });
    const late = Date.now();
    await eventually(() => Date.now() > late);
    await project.ingest();

    train(late);
    const { verdict, unprobed, summary } = await project.judge();
    expect([verdict, unprobed]).toEqual(["inconclusive", [project.urn("fct_orders")]]);
    expect(summary).toContain("may have learned from either version");
    expect((await project.judge({ healthyUntil: late + 1 })).blamed).toEqual(["fct_orders logic_change"]);
    train(early);
    expect((await project.judge()).blamed).toEqual(["fct_orders logic_change"]);
  });

  it("a deploy is only noted by a guard, after a retrain, or once the metric has stayed healthy", async () => {
    const project = await start();
    project.edit(...CENTS);
    await project.build({ from: YESTERDAY - 1 });
    await project.ingest();
    const excused = [
      await project.judge({ byGuard: true }),
      await project.judge({ healthyUntil: Date.now() + 4 * DAY_MS }),
    ];
    expect((await project.judge({ healthyUntil: Date.now() + DAY_MS })).blamed).toEqual(["fct_orders logic_change"]);
    project.gms.ingest([entry(project.model, "mlModelProperties", { created: { time: Date.now() + 1000 } })]);
    for (const { verdict, hop } of [...excused, await project.judge()]) {
      expect([verdict, hop("fct_orders").notes]).toEqual([
        "real_world_anomaly",
        [expect.stringContaining("had a change of SQL")],
      ]);
    }
  });

  it("a deploy that has not run yet, or that was reverted and backfilled, is no fault", async () => {
    const project = await start();
    project.edit(...CENTS);
    await project.ingest();
    expect((await project.judge()).hop("fct_orders")).toMatchObject({
      state: "sound",
      notes: [expect.stringContaining("not been rebuilt")],
    });
    project.edit("fct_orders", CENTS[2], CENTS[1]);
    await project.ingest();
    expect((await project.judge()).verdict).toBe("real_world_anomaly");
  });

  it.each([
    ["an incremental table's newest days", CENTS, "fct_orders distribution_shift"],
    ["a view", ["stg_orders", "from raw_orders", "from raw_orders where order_id % 40 > 0"], "stg_orders volume_loss"],
    ["a dimension", ["dim_customers", "tier, age", "tier, nullif(age, age) as age"], "dim_customers null_spike"],
    ["a table with one row for each entity", ["recency", "max(day)", "min(day)"], "recency distribution_shift"],
    ["a label", ["training", "f.region,", "upper(f.region) as region,"], "training distribution_shift"],
  ])("a deploy that DataHub has not heard of shows in %s", async (_name, edit, blame) => {
    const project = await start();
    project.edit(...edit);
    await project.build({ from: YESTERDAY - 2 });
    expect((await project.judge()).blamed).toEqual([blame]);
  });

  it("a deploy that alters only the older periods of a rebuilt table is found, ingested or not", async () => {
    const project = await start();
    project.edit(
      "training",
      "f.amount,",
      `case when f.day > '${dateOf(YESTERDAY - 9)}' then f.amount else 0 end as amount,`,
    );
    await project.build();
    expect((await project.judge()).blamed).toEqual(["training distribution_shift"]);
    await project.ingest();
    expect((await project.judge()).blamed).toEqual(["training logic_change"]);
  });

  it("an incremental table is not blamed for a day that its faulty input restated after it was read", async () => {
    const project = await start();
    project.nodes.training[0] = "incremental";
    project.edit("training", "select f.order_id", "select * from (select f.order_id");
    project.edit(
      "training",
      ", r.idle_days, r.spend from fct_orders f left join recency r using (customer_id)",
      " from fct_orders f) t {increment}",
    );
    await project.run("drop table training");
    await project.build({ from: 0 });
    await project.ingest();
    const healthyUntil = Date.now() + 3 * DAY_MS;
    project.edit(...CENTS);
    await project.build({ from: YESTERDAY - 2, except: ["training"] });
    await project.build({ from: YESTERDAY - 1 });
    await project.ingest();
    const { blamed, symptoms } = await project.judge({ healthyUntil });
    expect([blamed, symptoms]).toEqual([["fct_orders logic_change"], [project.urn("training")]]);
  });

  it("with no SQL, the newest day is not blamed for what a table of today's state gives it", async () => {
    const project = await start({ settings: { run_sql: false } });
    const { blamed, hop } = await project.judge();
    expect([blamed, hop("training").state, hop("recency").state]).toEqual([[], "sound", "unprobed"]);
  });

  it("a revert is no repair while an incremental table keeps the rows of the bad version", async () => {
    const project = await start();
    project.edit(...CENTS);
    await project.build({ from: 0 });
    await project.ingest();
    project.edit("fct_orders", CENTS[2], CENTS[1]);
    await project.build({ from: YESTERDAY - 9 });
    await project.ingest();
    expect(await project.judge({ byGuard: true })).toMatchObject({
      blamed: ["fct_orders distribution_shift"],
      summary: expect.stringContaining(`to ${dateOf(YESTERDAY - 10)}`),
      nextStep: expect.stringContaining("--full-refresh"),
    });
    await project.build({ from: 0 });
    expect((await project.judge()).verdict).toBe("real_world_anomaly");
  });

  it("a deploy that empties a table is named as a deploy", async () => {
    const project = await start();
    project.edit("dim_customers", "from raw_customers", "from raw_customers where age < 0");
    await project.build();
    await project.ingest();
    expect((await project.judge()).blamed).toEqual(["dim_customers logic_change"]);
  });

  it.each([true, false])("a repair that lands between two reads blames nothing (SQL is run: %s)", async (run_sql) => {
    const project = await start({ daysAgo: 3, settings: { run_sql } });
    const { read } = project.sources.warehouses;
    const [gate, last] = [{}, project.urn("training")];
    const repaired = new Promise((resolve) => Object.assign(gate, { resolve })).then(async () => {
      for (const _ of [1, 2, 3]) await project.load();
      await project.build({ from: YESTERDAY - 2 });
    });
    project.sources.warehouses.read = (urn, queries) =>
      urn === last ? read(urn, queries).finally(gate.resolve) : repaired.then(() => read(urn, queries));
    const { blamed, hop } = await project.judge();
    expect([blamed, hop("training").state]).toEqual([[], "sound"]);
  });

  it("a wrong figure does not pass for lying between a build of that day and one of today", async () => {
    const project = await start({ daysAgo: 400 });
    project.edit("recency", "- max(day)", "- max(day) + 20");
    await project.build();
    expect((await project.judge({}, { date: dateOf(YESTERDAY - 400) })).blamed).toEqual(["recency distribution_shift"]);
  });

  it("a table with no dates is found stale, and by how much", async () => {
    const project = await start({ daysAgo: 3 });
    for (const _ of [1, 2, 3]) await project.load();
    await project.build({ from: YESTERDAY - 2, except: ["recency"] });
    await project.ingest();
    expect(await project.judge()).toMatchObject({ blamed: ["recency stale"], lagDays: 3 });
  });

  it("a table with no dates is not blamed for rows that reached its input after it was built", async () => {
    const project = await start({ daysAgo: 1 });
    await project.load();
    await project.build({ except: ["recency"] });
    expect((await project.judge({}, { instant: (YESTERDAY + 1.5) * DAY_MS })).blamed).toEqual([]);
  });

  it("a fault in a column that the model does not read is a note, and does not hide a stall below it", async () => {
    const project = await start({ daysAgo: 2 });
    for (const _ of [1, 2]) await project.load();
    await project.run(`update raw_orders set note = null where placed_at >= '${dateOf(YESTERDAY - 2)}'`);
    await project.build({ from: YESTERDAY - 2, except: ["training"] });
    await project.ingest();
    const { blamed, hop } = await project.judge();
    expect([blamed, hop("raw_orders").notes]).toEqual([
      ["training stale"],
      [expect.stringMatching(/note null .* does not reach/)],
    ]);
  });

  it("a dimension's source that was cut short shows in the older rows of the table that looks it up", async () => {
    const project = await start();
    await project.run("delete from raw_customers where customer_id >= 400");
    await project.build({ from: YESTERDAY - 2 });
    expect((await project.judge()).blamed).toEqual(["raw_customers null_spike"]);
  });

  it("keys that a dimension no longer matches are traced to the root that sends them", async () => {
    const project = await start();
    await project.run(
      `update raw_orders set customer_id = customer_id + 10000 where placed_at >= '${dateOf(YESTERDAY - 1)}'`,
    );
    await project.build({ from: YESTERDAY - 1 });
    expect(await project.judge()).toMatchObject({ blamed: ["raw_orders distribution_shift"], column: "customer_id" });
  });

  it("a deploy is found in a day that has loaded before it is due", async () => {
    const project = await start();
    project.edit(...CENTS);
    await project.build();
    await project.ingest();
    const early = { instant: (YESTERDAY + 1) * DAY_MS + 1000 };
    expect([(await project.judge({}, early)).blamed, (await project.judge({ byGuard: true }, early)).blamed]).toEqual([
      ["fct_orders logic_change"],
      [],
    ]);
  });

  it("a snapshot is compared by its current rows", async () => {
    const project = await start();
    await project.run(`alter table dim_customers add dbt_valid_to timestamp;
      insert into dim_customers select customer_id + 5000, 'old', 99, '2020-01-01' from dim_customers`);
    project.nodes.dim_customers[0] = "snapshot";
    await project.ingest();
    expect((await project.judge()).hop("dim_customers")).toMatchObject({ state: "sound", method: "recomputation" });
    await project.run("update raw_customers set age = age + 10");
    expect((await project.judge()).blamed).toEqual(["dim_customers distribution_shift"]);
  });

  it("a dimension is stale when its input has updated rows that are due, and not before they are", async () => {
    const project = await start();
    await project.run(`alter table raw_customers add updated_at date; alter table dim_customers add updated_at date;
      update raw_customers set updated_at = date '${dateOf(YESTERDAY - 10)}' - customer_id % 3 * 30`);
    project.edit("dim_customers", "age from", "age, updated_at from");
    await project.build();
    await project.ingest();
    const blamedAfterUpdateOn = async (day) => {
      await project.run(`update raw_customers set updated_at = '${dateOf(day)}' where customer_id % 5 = 0`);
      const { blamed, lagDays } = await project.judge({ byGuard: true });
      return [blamed, lagDays];
    };
    expect(await blamedAfterUpdateOn(YESTERDAY + 1)).toEqual([[], null]);
    expect(await blamedAfterUpdateOn(YESTERDAY - 2)).toEqual([["dim_customers stale"], 3]);
  });

  it.each(["query", "job"])("SQL is also taken from a %s", async (kind) => {
    const project = await start();
    const [table, input] = [project.urn("dim_customers"), project.urn("raw_customers")];
    const statement = { value: `create table dim_customers as ${project.nodes.dim_customers[1]}`, language: "SQL" };
    const [query, job] = ["urn:li:query:q", "urn:li:dataJob:(urn:li:dataFlow:(airflow,shop,prod),load)"];
    for (const aspect of ["siblings", "upstreamLineage"]) project.gms.delete(table, aspect);
    project.gms.ingest(
      kind === "query"
        ? [
            entry(query, "queryProperties", { statement, source: "SYSTEM", created: STAMP, lastModified: STAMP }),
            entry(table, "upstreamLineage", { upstreams: [{ ...upstreams(input).upstreams[0], query }] }),
          ]
        : [
            entry(job, "dataJobInputOutput", { inputDatasets: [input], outputDatasets: [table] }),
            entry(job, "dataTransformLogic", { transforms: [{ queryStatement: statement }] }),
          ],
    );
    await project.gms.settle();
    await project.run("delete from dim_customers where age > 40");
    expect((await project.judge()).blamed).toContain("dim_customers volume_loss");
  });

  it("SQL that must not run is refused, and statistics judge the table instead", async () => {
    const project = await start();
    await project.run(`create table salaries as select 1 as customer_id, 'x' as tier, 1 as age;
      create sequence calls; create function tick() returns int language sql as 'select nextval(''calls'')::int'`);
    const refusals = [
      ["select customer_id, tier, age from salaries", "reads salaries, which lineage does not give"],
      [
        "select customer_id, tier, (select max(age) from public.salaries) as age from raw_customers",
        "reads public.salaries",
      ],
      ["select customer_id, tier, tick() as age from raw_customers", "calls tick"],
      ["select customer_id, tier, age from raw_customers, pg_sleep(600)", "calls pg_sleep"],
      [
        "select customer_id, query_to_xml('table salaries', true, true, '')::text as tier, age from raw_customers",
        "calls query_to_xml",
      ],
      ["select * from raw_customers; drop table salaries", "statement"],
      ["with gone as (delete from raw_customers returning *) select * from gone", "changes a table"],
      ["select * from raw_customers for update", "locks"],
      ["select * from raw_customers) q; select (1", "could not be used"],
      ["select * from {{ ref('raw_customers') }}", "template"],
      ["select customer_id, tier, tier::int as age from raw_customers", "could not be converted or computed (22P02)"],
    ];
    for (const [sql, why] of refusals) {
      project.gms.ingest([entry(project.urn("dim_customers", "dbt"), "viewProperties", view(sql))]);
      const found = await project.judge({ byGuard: true });
      expect(found.hop("dim_customers"), sql).toMatchObject({
        state: "sound",
        method: "statistics",
        notes: expect.arrayContaining([expect.stringContaining(why)]),
      });
      expect(JSON.stringify(found.evidence)).not.toMatch(/tier \d/);
    }
    expect((await project.run("select is_called from calls, salaries")).rows).toEqual([{ is_called: false }]);
  });

  it.each([
    ["a template with no compiled SQL", "select {{ columns() }} from raw_customers"],
    ["SQL that is refused", "select customer_id, tier, tick(age) as age from raw_customers"],
  ])("an edit to %s leaves no all-clear, until it is reverted or excused", async (_name, sql) => {
    const project = await start();
    const deploy = (text) =>
      project.gms.ingest([entry(project.urn("dim_customers", "dbt"), "viewProperties", view(text))], user("deployer"));
    const nextMillisecond = (now = Date.now()) => expect.poll(Date.now).toBeGreaterThan(now);
    deploy(sql);
    await nextMillisecond();
    project.gms.ingest([entry(project.model, "mlModelProperties", { created: { time: Date.now() } })]);
    await nextMillisecond();
    deploy(sql.replace(" from", "\n  from"));
    expect((await project.judge()).verdict).toBe("real_world_anomaly");

    deploy(`${sql} where age > 30`);
    expect(await project.judge()).toMatchObject({
      verdict: "inconclusive",
      summary: expect.stringMatching(/dim_customers .* SQL that changed .* by deployer.* could not be run/),
    });
    expect((await project.judge({ byGuard: true })).verdict).toBe("real_world_anomaly");
    expect((await project.judge({ healthyUntil: Date.now() + 4 * DAY_MS })).verdict).toBe("real_world_anomaly");
    deploy(`${sql} where age > 40`);
    expect((await project.judge()).verdict).toBe("inconclusive");
    deploy(sql);
    expect((await project.judge()).verdict).toBe("real_world_anomaly");
  });

  it("an all-clear says so when lineage shows no step before the tables that it probed", async () => {
    const project = await start();
    expect((await project.judge()).summary).not.toContain("no lineage");
    const { diagnosis } = await diagnose(project.urn("raw_orders"), { date: dateOf(YESTERDAY) }, project.sources);
    expect(diagnosis.summary).toMatch(/is sound .* no lineage upstream of \S*raw_orders, so/);
  });

  it("an all-clear names a day that is loaded but not yet due, and is checked again when it is", async () => {
    const project = await start();
    await project.run(`update training set amount = null where day = '${dateOf(YESTERDAY)}'`);
    const due = { instant: (YESTERDAY + 1) * DAY_MS };
    const examination = { ...(await diagnose(project.model, due, project.sources)), due };
    expect(examination.diagnosis).toMatchObject({
      verdict: "real_world_anomaly",
      summary: expect.stringContaining(`the rows of ${dateOf(YESTERDAY)} are not yet due`),
      nextStep: expect.stringContaining("diagnose again as of that date"),
    });
    const alarms = [{ kind: "metric", recoveredAt: null }];
    const investigation = { trigger: { kind: "metric" }, alarms, recoveredAt: null, lastBadAt: due.instant };
    expect(findRecheckTime(project.sources, investigation, examination)).toBe(due.instant + DAY_MS);
    expect((await project.judge()).blamed).toEqual(["training null_spike"]);
  });

  it("a table that is rebuilt in full is read again in full, so that its kept profiles show no false step", async () => {
    const project = await start();
    const kept = new Map();
    project.sources.profiles = new ProfileCache({
      load: async (urn) => kept.get(urn),
      save: async (...entry) => void kept.set(...entry),
    });
    const means = () => kept.get(project.urn("fct_orders")).probe.days.map(({ columns }) => columns.amount.mean);
    await project.judge();
    const before = means();
    await project.run("update fct_orders set amount = amount * 100");
    // A guard's routine run sees the change first, and leaves the older days as they were.
    const { tables } = await walkUpstream(project.model, project.sources);
    await observe(tables, { date: dateOf(YESTERDAY) }, project.sources, { light: true });
    expect(means()[0]).toBe(before[0]);
    await project.judge();
    expect(means().map((mean, at) => Math.round(mean / before[at]))).toEqual(before.map(() => 100));
  });

  it("no SQL is run when that is turned off", async () => {
    const { evidence } = await (await start({ settings: { run_sql: false } })).judge();
    expect(new Set(evidence.map(({ method }) => method))).toEqual(new Set([null, "statistics"]));
  });

  it("a column that is tagged anywhere in the lineage does not have its labels named", async () => {
    const project = await start();
    await project.run(`delete from raw_orders where region = 'east' and placed_at >= '${dateOf(YESTERDAY - 1)}'`);
    await project.build({ from: YESTERDAY - 1 });
    expect((await project.judge()).summary).toContain("no rows for region east");
    const editableSchemaFieldInfo = [{ fieldPath: "region", globalTags: tags("urn:li:tag:5f3a") }];
    project.gms.ingest([
      entry(project.urn("stg_orders", "dbt"), "editableSchemaMetadata", { editableSchemaFieldInfo }),
    ]);
    expect(JSON.stringify(await project.judge())).not.toMatch(/\beast\b/);
  });
});
