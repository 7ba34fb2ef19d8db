import fc from "fast-check";
import { expect, test } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { parseDatabaseUrl } from "../../src/config/database-url.ts";
import { parseConfig } from "../../src/config/load.ts";

const POSTGRES = "postgres://vigil:hunter2@db.test/shop";
const MYSQL = "mysql://vigil:hunter2@db.test";

test.each([
  [POSTGRES, "prefer"],
  [`${POSTGRES}?ssl=true`, "require"],
  [`${POSTGRES}?sslrootcert=ca.pem`, "require"],
  [`${POSTGRES}?sslrootcert=system`, "verify-full"],
  [`${POSTGRES}?channel_binding=require`, "require"],
  [MYSQL, "prefer"],
  [`${MYSQL}?ssl_mode=verify_identity`, "verify-full"],
  [`${MYSQL}?tls-version=TLSv1.3`, "require"],
  [`${MYSQL}?socket=/run/mysqld.sock`, "disable"],
])("%s is %s", (url, mode) => expect(parseDatabaseUrl(url, {}).mode).toBe(mode));

test("libpq's variables stand in for what a Postgres URL lacks", () => {
  const env = { PGSSLMODE: "verify-ca", PGSSLROOTCERT: "/ca.pem" };
  expect(parseDatabaseUrl(POSTGRES, env)).toMatchObject({ mode: "verify-ca", options: { ca: "/ca.pem" } });
  expect(parseDatabaseUrl(`${POSTGRES}?sslmode=disable`, env).mode).toBe("disable");
  expect(parseDatabaseUrl(MYSQL, env).mode).toBe("prefer");
  expect(() => parseDatabaseUrl(POSTGRES, { PGSSLMODE: "required" })).toThrow("PGSSLMODE must be one of");
});

test.each([
  [`${POSTGRES}?ssl-mode=REQUIRED`, "unknown parameter ssl-mode (did you mean sslmode?)"],
  [`${POSTGRES}?sslmode=required`, "sslmode must be one of disable, allow"],
  [`${POSTGRES}?sslmode=`, "sslmode must be one of"],
  [`${POSTGRES}?sslmode=require&sslmode=disable`, "sslmode is given twice"],
  [`${POSTGRES}?sslmode=prefer&ssl=true`, "the TLS mode prefer is weaker"],
  [`${POSTGRES}?application_name=a?sslmode=require`, "join parameters with &"],
  [`${POSTGRES}#sslmode=require`, "join parameters with &"],
  [`${POSTGRES}?gssencmode=require`, "gssencmode must be one of"],
  [`${MYSQL}?sslMode=REQUIRED`, "unknown parameter sslMode (did you mean ssl-mode?)"],
  [`${MYSQL}?useSSL=true`, "unknown parameter useSSL"],
  [`${MYSQL}?ssl-mode=require`, "ssl-mode must be one of DISABLED"],
  ["mysql://vigil:12?hunter2@db.test", "percent-encode"],
])("%s stops Vigil at start", (url, cause) => {
  const load = (): unknown => parseConfig({ warehouses: [{ platform: "shop", url }] });
  expect(load).toThrow(`warehouses[0].url: ${cause}`);
  expect(load).not.toThrow("hunter2");
});

test("the ledger's URL is checked too, and its paths start at the configuration's folder", () => {
  expect(() => parseConfig({ postgres: { url: `${POSTGRES}?sslmod=require` } })).toThrow("postgres.url: unknown");
  const { postgres } = parseConfig(
    { postgres: { url: `${POSTGRES}?sslrootcert=ca.pem&options=-c%20a%3Db` } },
    "/etc/v",
  );
  const { address, options } = parseDatabaseUrl(String(postgres?.url), {});
  expect([options.ca, [...new URL(address).searchParams]]).toEqual(["/etc/v/ca.pem", [["options", "-c a=b"]]]);
});

test("no slip of one character in a demand for TLS permits plain text", () => {
  const demand = fc.constantFrom(
    [POSTGRES, "sslmode=require"],
    [POSTGRES, "sslmode=verify-full"],
    [MYSQL, "ssl-mode=REQUIRED"],
    [MYSQL, "ssl-mode=VERIFY_IDENTITY"],
  );
  const slip = fc.tuple(fc.nat(), fc.nat(1), fc.string({ maxLength: 1 }));
  fc.assert(
    fc.property(demand, slip, ([base, query], [place, removed, inserted]) => {
      const at = place % query.length;
      try {
        const { mode } = parseDatabaseUrl(`${base}?${query.slice(0, at)}${inserted}${query.slice(at + removed)}`, {});
        return mode === "require" || mode === "verify-full";
      } catch (error) {
        return error instanceof InputError;
      }
    }),
    { numRuns: 2000 },
  );
});

test("a password reaches the driver as it was typed", () => {
  const address = "postgres://vigil:50%;off@db.test/shop";
  expect(parseDatabaseUrl(`${address}?sslmode=require`, {}).address).toBe(address);
});
