import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { dateOf } from "../../../src/base/dates.ts";
import { builtInsOf } from "../../../src/sql/functions.ts";
import { connect } from "../../../src/warehouse/engines/trino.ts";
import { hasTrino, startTrino, TRINO_PASSWORD, type TrinoServer } from "../../support/trino.ts";
import { connectForTest, lakehouseTests, ping, sessionZoneTest } from "../lakehouse.ts";
import { foreignSqlTest } from "../recomputation.ts";
import { createTable } from "../rig.ts";
import { warehouseSuite } from "../suite.ts";
import { athenaRig, trinoRig } from "../trino.ts";

// Both engines are in one file so that they share one server.
describe.skipIf(!hasTrino())("on a Trino server", { timeout: 240_000 }, () => {
  let server: TrinoServer;
  beforeAll(async () => {
    server = await startTrino();
  }, 300_000);
  afterAll(() => server?.stop());

  describe("Trino", () => {
    const rig = warehouseSuite(() => trinoRig(server));
    lakehouseTests(rig, "INVALID_CAST_ARGUMENT");
    sessionZoneTest(rig);
    foreignSqlTest(rig);
    const secure = (password: string, authority = `?sslrootcert=${server.ca}`) =>
      `trino://vigil:${encodeURIComponent(password)}@127.0.0.1:${server.tlsPort}${authority}`;

    it("cancels a query that Trino has accepted and not yet dispatched", async () => {
      for (let round = 0; round < 10; round++) {
        const engine = await connect({ ...rig().settings, timeout: 60_000 }, "/");
        await Promise.allSettled([engine.query("SELECT n FROM lake.sales.slow"), engine.close()]);
      }
      // Trino lists a query only once it has dispatched it. A whole probe gives it the time.
      await connectForTest(rig()).probe("digits");
      await vi.waitFor(async () => expect(await rig().busy?.()).toBe(0), 30_000);
    });

    it("logs in over TLS, and only to a server that it trusts", async () => {
      expect((await connectForTest(rig(), { url: secure(TRINO_PASSWORD) }).probe("digits")).total?.rows).toBe(3000);
      await expect(ping({ platform: "trino", url: secure(TRINO_PASSWORD, "") })).rejects.toThrow(/certificate/);
    });

    it("reports a wrong password as lasting, without quoting it", async () => {
      expect(await connectForTest(rig(), { url: secure("hunter2") }).attempt("digits")).toMatchObject({
        error: "Trino answered with status 401",
        failure: "permanent",
      });
    });

    it.each(["hive", "glue", "iceberg"])("serves %s datasets from the catalog in its URL", async (platform) => {
      const settings = { platform, url: `${rig().settings.url}/lake` };
      expect((await connectForTest({ settings, prefix: "Sales." }).probe("digits")).total?.rows).toBe(3000);
    });

    it("names a catalog that is not there", async () => {
      expect(await connectForTest({ ...rig(), prefix: "pond.sales." }).attempt("digits")).toMatchObject({
        error: expect.stringContaining("Catalog 'pond'"),
        failure: "permanent",
      });
    });

    it("reads the types that only Trino has", async () => {
      await rig().run(`CREATE TABLE exotic AS SELECT CAST('2026-03-02 23:59:59.999999999' AS TIMESTAMP(9)) AS seen_at,
        CAST('12' AS CHAR(4)) AS padded, REAL '1.5' AS single, TINYINT '3' AS small, NAN() AS missing, UUID() AS token,
        CAST(ROW(1) AS ROW(a INT)) AS nested, MAP(ARRAY[1], ARRAY[2]) AS pairs, JSON '{}' AS body, X'00' AS bytes`);
      const { days } = await connectForTest(rig()).probe("exotic");
      expect(days.map(({ day }) => dateOf(day))).toEqual(["2026-03-02"]);
      expect(days[0].columns).toMatchObject({
        padded: { mean: 12 },
        single: { mean: 1.5 },
        small: { mean: 3 },
        missing: { count: 0 },
        ...Object.fromEntries(["token", "nested", "pairs", "body", "bytes"].map((name) => [name, { count: 1 }])),
      });
    });

    it("has every function that untrusted SQL may call built in", async () => {
      const listed = ((await rig().run("SHOW FUNCTIONS")) as string[][]).map(([name]) => name);
      const syntax = "extract format grouping if localtime localtimestamp position try try_cast unnest".split(" ");
      expect(builtInsOf("trino").filter((name) => !listed.includes(name))).toEqual(syntax);
    });
  });

  describe("Athena's SDK", () => {
    const rig = warehouseSuite(() => athenaRig(server), { sharesSql: true });
    lakehouseTests(rig, "INVALID_CAST_ARGUMENT");
    const serviceWith = (changes: object): void => {
      Object.assign(rig().service, changes);
      onTestFinished(() => void Object.assign(rig().service, { scannedBytes: 0, refusal: undefined }));
    };

    it.each([
      ["load_date", "date", "2026-03-02", `"load_date" >= DATE '`],
      ["dt", "text", "2026-03-02", `"dt" >= '`],
      ["ds", "integer", 20260302, `"ds" >= 20`],
    ] as const)("bounds its scans on the partition %s, in the URL's workgroup", async (name, type, value, bound) => {
      await createTable(rig(), `by_${name}`, { sold_at: "wall", [name]: type }, [["2026-03-02 10:00:00", value]]);
      rig().partitions.add(name);
      const before = rig().started.length;
      const { days } = await connectForTest(rig()).probe(`by_${name}`, { settings: { time_column: "sold_at" } });
      expect(days).toMatchObject([{ rows: 1 }]);
      const [, , ...scans] = rig().started.slice(before);
      expect(scans.length).toBeGreaterThan(2);
      for (const scan of scans)
        expect(scan).toMatchObject({
          QueryString: expect.stringContaining(bound),
          WorkGroup: "probes",
          ResultConfiguration: { OutputLocation: "s3://results/vigil/" },
        });
    });

    it("stops a query that has scanned more than its cap", async () => {
      serviceWith({ scannedBytes: 5001 });
      expect(await connectForTest(rig(), { max_bytes_billed: 5000 }).attempt("slow")).toMatchObject({
        error: "the query would bill more than max_bytes_billed",
        failure: "permanent",
      });
      await vi.waitFor(async () => expect(await rig().busy?.()).toBe(0), 30_000);
    });

    it.each([
      ["UnrecognizedClientException", "permanent"],
      ["AccessDeniedException", "permanent"],
      ["ExpiredTokenException", "transient"],
    ])("takes %s for %s", async (refusal, failure) => {
      serviceWith({ refusal });
      expect(await connectForTest(rig()).attempt("digits")).toMatchObject({ error: "Refused.", failure });
    });
  });
});
