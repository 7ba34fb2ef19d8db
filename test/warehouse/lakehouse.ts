import { expect, it, onTestFinished, vi } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { schemeOf } from "../../src/config/warehouses.ts";
import { loadParser } from "../../src/sql/parse.ts";
import { bind } from "../../src/sql/rewrite.ts";
import { ENGINES } from "../../src/warehouse/engines/registry.ts";
import { pingWarehouse } from "../../src/warehouse/warehouses.ts";
import { checkerOn } from "./checks.ts";
import { connectTo, createTable, type Rig } from "./rig.ts";
import { queryAsVigil } from "./suite.ts";

export function connectForTest(rig: Parameters<typeof connectTo>[0], settings = {}) {
  const warehouse = connectTo(rig, settings);
  onTestFinished(warehouse.close);
  return warehouse;
}

export const ping = (settings: object) => pingWarehouse(parseConfig({ warehouses: [settings] }).warehouses[0], "/");

/** For the engines that have no read-only mode and are reached over HTTP. They run after `warehouseSuite`, on its tables. */
export function lakehouseTests(rig: () => Rig, codeOfBadCast: string): void {
  it("cannot write", async () => {
    const digits = `${rig().prefix}digits`;
    for (const sql of [`DROP TABLE ${digits}`, `WITH one AS (SELECT 1) INSERT INTO ${digits} SELECT * FROM one`])
      await expect(queryAsVigil(rig(), sql)).rejects.toThrow("the query tried to write");
    await expect(queryAsVigil(rig(), `SELECT 1; DROP TABLE ${digits}`)).rejects.toThrow(
      /mismatched input|PARSE_SYNTAX_ERROR/,
    );
  });

  it("keeps a value out of an error", async () => {
    await createTable(rig(), "tenants", { name: "text" }, [["zebra"]]);
    expect(await checkerOn(rig())("tenants", "SELECT CAST(name AS int) FROM tenants", { expect: 0 })).toMatchObject([
      {
        outcome: "unknown",
        why: `a value could not be converted or computed (${codeOfBadCast})`,
        failure: "permanent",
      },
    ]);
    expect(await checkerOn(rig())("tenants", "SELECT MAX(absent) FROM tenants", { expect: 0 })).toMatchObject([
      { outcome: "unknown", why: expect.stringContaining("the warehouse refused the query"), failure: "permanent" },
    ]);
  });

  it("runs SQL that reads the clock, as of another day and on the rows that had come by then", async () => {
    const parser = await loadParser();
    const { url } = rig().settings;
    const { dialect, parseName } = ENGINES[schemeOf(url)];
    const query = parser.parse("SELECT COUNT(*), YEAR(CURRENT_DATE), HOUR(NOW()) FROM digits", dialect);
    const table = () => ({ parts: Object.values(parseName(`${rig().prefix}digits`, url)), where: "n < 10" });
    const sql = parser.generate(bind(query, { table, now: "2024-05-06 07:08:09" }));
    expect((await queryAsVigil(rig(), sql)).flat().map(Number)).toEqual([10, 2024, 7]);
  });

  it("cancels what is running when it is closed", async () => {
    const warehouse = connectTo(rig(), { timeout: "10m" });
    const failure = warehouse.failure("slow");
    await vi.waitFor(async () => expect(await rig().busy?.()).toBeGreaterThan(0), 30_000);
    await warehouse.close();
    expect(await failure).toContain("the probe failed");
    await vi.waitFor(async () => expect(await rig().busy?.()).toBe(0), 30_000);
  });

  it("answers the doctor", async () => {
    expect(rig().settings.url).toContain(`${await ping(rig().settings)}://`);
  });
}

/** For an engine that lets a query set its time zone. The server's own is Asia/Kathmandu. */
export function sessionZoneTest(rig: () => Rig): void {
  it("runs a query in the connection's time zone, or else in the server's", async () => {
    const sql = "SELECT HOUR(FROM_UNIXTIME(n)) FROM digits WHERE n = 0";
    const runs = [
      ...(await checkerOn(rig(), { time_zone: "Asia/Tokyo" })("digits", sql, { expect: 9 })),
      ...(await checkerOn(rig())("digits", sql, { expect: 5 })),
    ];
    expect(runs).toMatchObject([{ outcome: "pass" }, { outcome: "pass" }]);
  });
}
