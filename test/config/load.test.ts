import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { PAGE, render } from "../../scripts/configuration-reference.ts";
import { InputError } from "../../src/base/errors.ts";
import { configKeys } from "../../src/config/keys.ts";
import { loadConfig } from "../../src/config/load.ts";
import { scratchFolder } from "../support/vigil.ts";

const file = join(scratchFolder(), "vigil.yml");
function load(content, env = {}) {
  writeFileSync(file, content);
  return loadConfig(file, env);
}
const reference = (text) => `\${${text}}`;

test("the reference page is current (npm run docs:configuration), and every key is described", () => {
  const page = readFileSync(PAGE, "utf8");
  expect(page).toBe(render(page));
  expect(
    configKeys()
      .filter(({ schema }) => !schema.description)
      .map(({ path }) => path.join(".")),
  ).toEqual([]);
});

test("an empty file gives safe defaults, with paths beside it", () => {
  expect(load("# nothing\n")).toMatchObject({ http: { host: "127.0.0.1" }, data_dir: join(dirname(file), ".vigil") });
});

test("the environment alone is enough, under datahub-actions' names and Vigil's", () => {
  const env = {
    DATAHUB_GMS_HOST: "gms",
    KAFKA_BOOTSTRAP_SERVER: "a:1, b:2",
    SCHEMA_REGISTRY_URL: "http://gms:8080/schema-registry/api/",
    VIGIL_HTTP_PORT: "9000",
    VIGIL_METRICS_RULES: "[{metric: mape, above: 0.1}]",
    VIGIL_NOTIFICATIONS_SLACK_URL: "https://slack.test/a",
    VIGIL_SERVICE_HOST: "set by Kubernetes",
  };
  expect(loadConfig(undefined, env)).toMatchObject({
    datahub: { server: "http://gms:8080" },
    kafka: { brokers: ["a:1", "b:2"], schema_registry: { url: env.SCHEMA_REGISTRY_URL } },
    http: { port: 9000 },
    metrics: { rules: [{ metric: "mape", above: 0.1 }] },
    notifications: { slack: { url: "https://slack.test/a" } },
  });
  expect(loadConfig(undefined, { SCHEMA_REGISTRY_URL: env.SCHEMA_REGISTRY_URL }).kafka).toBeUndefined();
});

test("the file wins over Vigil's variables, and those over DataHub's", () => {
  const env = { DATAHUB_GMS_TOKEN: "datahub", VIGIL_DATAHUB_TOKEN: "vigil" };
  expect(load("datahub: { token: file }", env).datahub.token).toBe("file");
  expect(load(`datahub:\n  token: ${reference("UNSET:-")}`, env).datahub.token).toBe("vigil");
});

test("a secret arrives as it is, whatever it holds", () => {
  fc.assert(
    fc.property(fc.string({ minLength: 1, unit: "grapheme" }), (SECRET) => {
      const { datahub } = load(`datahub:\n  system_client_secret: ${reference("SECRET")}`, { SECRET });
      expect(datahub.system_client_secret).toBe(SECRET);
    }),
  );
  expect(load("datahub: { token: 0123 }").datahub.token).toBe("0123");
});

const YAML = "http:\n  port: 9000\nhandlers: [./café]\n";
test.each([
  ["a byte-order mark", `\ufeff${YAML}`],
  ["CRLF", YAML.replaceAll("\n", "\r\n")],
  ["CR", YAML.replaceAll("\n", "\r")],
  ["UTF-16", Buffer.from(`\ufeff${YAML}`, "utf16le")],
  ["JSON with tabs", JSON.stringify({ http: { port: 9000 }, handlers: ["./café"] }, null, "\t")],
])("a file saved with %s reads the same", (_, content) => expect(load(content)).toEqual(load(YAML)));

test.each(
  [
    ["htp: { port: 1 }", "unknown key htp (did you mean http?)"],
    [
      "warehouses: [{ platform: a, url: 'sqlite:///a', platfrom: b }]",
      "warehouses[0].platfrom (did you mean platform?)",
    ],
    ["http: { port: eighty }", "http.port: use a whole number"],
    ["retention: 90", "retention: use a duration"],
    ["datahub: { server: 'gms:8080' }", "datahub.server: use an address"],
    ["datahub: { server: 'http://a:hunter2@gms' }", "remove the password"],
    [`datahub:\n  token: ${reference("UNSET")}`, "UNSET is not set"],
    ["datahub:\n  token: hunter2\n  token: b", "line 3"],
    ["- a", "expected keys and values"],
    [
      "notifications: { webhook: { url: 'https://a.test/hunter2' } }",
      "notifications.webhook.secret: this key is required",
    ],
    ["notifications: { webhook: { url: 'https://a.test', secret: hunter2 } }", "openssl rand"],
    ["", "unknown variable VIGIL_HTTP_TOKN (did you mean VIGIL_HTTP_TOKEN?)", { VIGIL_HTTP_TOKN: "hunter2" }],
  ].map(([content, message, env = {}]) => [content, message, env]),
)("%j is refused: %s", (content, message, env) => {
  expect(() => load(content, env)).toThrow(InputError);
  expect(() => load(content, env)).toThrow(message);
  expect(() => load(content, env)).not.toThrow(/hunter2|\n/);
});

test.each([
  ["", { VIGIL_POSTGRES_URL: "hunter2" }, /^VIGIL_POSTGRES_URL: postgres.url: use/],
  ["", { VIGIL_POSTGRES_URL: "postgres://a:hunter2@b/c?sslmode=x" }, /^VIGIL_POSTGRES_URL: postgres.url: /],
  ["", { DATAHUB_GMS_URL: "gms" }, /^DATAHUB_GMS_URL: datahub.server/],
  ["", { DATAHUB_GMS_URL: "http://gms", VIGIL_DATAHUB_SERVER: "gms" }, /^VIGIL_DATAHUB_SERVER: /],
  ["", { DATAHUB_GMS_HOST: "gms", DATAHUB_GMS_PORT: "x" }, /^DATAHUB_GMS_HOST and DATAHUB_GMS_PORT: /],
  ["", { VIGIL_WAREHOUSES: "[{ platform: a }]" }, /^VIGIL_WAREHOUSES: warehouses\[0].url: this key is required/],
  ["", { VIGIL_REDIS_SENTINELS: "a:1" }, /^VIGIL_REDIS_SENTINELS: redis.url: this key is required/],
  ["kafka: { brokers: a:1 }", { KAFKA_PROPERTIES_SECURITY_PROTOCOL: "SASL_SSL" }, /^KAFKA_PROPERTIES_\*: kafka.sasl/],
  [`redis:\n  url: ${reference("CACHE")}`, { CACHE: "hunter2" }, /vigil.yml, with CACHE: redis.url/],
  [`redis:\n  url: ${reference("CACHE:-x")}`, {}, /vigil.yml: redis.url/],
  ["postgres: { url: x }", { VIGIL_POSTGRES_URL: "postgres://b/c" }, /vigil.yml: postgres.url/],
  ["retention: 9", { VIGIL_HTTP_PORT: "x" }, /^VIGIL_HTTP_PORT: http.port: .*vigil.yml: retention/],
])("a mistake in %j and %j is blamed on its source", (content, env, message) => {
  expect(() => load(content, env)).toThrow(message);
  expect(() => load(content, env)).not.toThrow("hunter2");
});

test("a list in the file replaces the environment's", () => {
  writeFileSync(file, "metrics: { rules: [{ metric: mape, above: 1 }] }");
  const { metrics } = loadConfig(file, {
    VIGIL_METRICS_RULES: "[{ metric: auc, below: 0.5 }, { metric: f1, below: 0.5 }]",
  });
  expect(metrics.rules).toEqual([{ metric: "mape", above: 1 }]);
});
