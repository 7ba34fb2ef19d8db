import { describe, expect, test } from "vitest";
import { readBranch } from "../../src/impact/files/branch.ts";
import { templateReader } from "../../src/impact/files/templates.ts";
import { entry, table } from "../support/catalog.ts";
import { manifest, saved } from "./generated.ts";

const MODELS = { orders: { sql: "select 'é' as name" } };
const MANIFEST = manifest("shop", MODELS);
const artifact = (kind, version = 1) => ({
  metadata: { dbt_schema_version: `https://schemas.getdbt.com/dbt/${kind}/v${version}.json` },
  nodes: {},
});

describe("reading a branch's file", () => {
  const marked = `\uFEFF${JSON.stringify(MANIFEST, null, 2).replaceAll("\n", "\r\n")}`;
  test.each([
    ["UTF-8 with a byte-order mark", Buffer.from(marked)],
    ["UTF-16, as PowerShell writes it", Buffer.from(marked, "utf16le")],
  ])("%s reads as the plain file does", (_, bytes) => {
    expect(readBranch(saved(bytes))).toEqual(readBranch(saved(MANIFEST)));
  });

  test.each([
    ["", /is empty/],
    [JSON.stringify(MANIFEST).slice(0, 200), /not JSON, or is cut short/],
    ["password: hunter2", /^(?!.*hunter2).*not JSON/],
    [artifact("catalog"), /is dbt's catalog\.json: give the manifest\.json/],
    [artifact("run-results", 6), /is dbt's run_results\.json/],
    [artifact("manifest", 6), /older than 1\.3/],
    [{ name: "package" }, /not a dbt manifest/],
    [null, /not a dbt manifest/],
    [manifest("shop", { orders: { sql: "select 1", schema: 3 } }), /model\.shop\.orders: schema/],
    [[], /no proposals/],
    [[{ name: "x" }], /entry 1: not a proposal/],
    [[entry("orders", "status", {})], /entry 1: urn/],
    [[entry(table("orders"), "status", {}, { changeType: "RESTATE" })], /entry 1: changeType/],
  ])("case %# is refused with its cause", (content, message) => {
    expect(() => readBranch(saved(content))).toThrow(message);
  });

  test("a base must be a manifest of the same project", () => {
    expect(() => readBranch(saved(MANIFEST), { base: saved(manifest("other", MODELS)) })).toThrow(/project "other"/);
    expect(() => readBranch(saved([{}]), { base: saved(MANIFEST) })).toThrow(/is a metadata file/);
    expect(() => readBranch("missing.json")).toThrow(/cannot read missing\.json/);
  });

  test("a base shows a changed macro or variable, whatever the targets", () => {
    const project = (rate, factor, database) => {
      const models = {
        plain: { sql: "select 1" },
        byMacro: { sql: "select {{ scaled() }}", compiled: null },
        byVariable: {
          sql: "select {{ var('rate') }} from {{ ref('plain') }}",
          compiled: `select ${rate} from {{ ref('plain') }}`,
        },
      };
      return saved(manifest("shop", models, { database, macros: { "macro.shop.scaled": `x * ${factor}` } }));
    };
    const against = (file) => readBranch(file, { base: project(1, 1, "prod") }).dbt.nodes.map(({ base }) => base);
    expect(against(project(1, 1, "ci"))).toEqual(["same", "same", "same"]);
    expect(against(project(1, 2, "ci"))).toEqual(["same", "differs", "same"]);
    expect(against(project(2, 1, "ci"))).toEqual(["same", "same", "differs"]);
  });
});

test.each([
  ["references", "{{ config(post_hook='analyze {{ this }}', schema=target.name) }} {# {{ x }} #} {{ ref('a', v=2) }}"],
  ["references", '{{ source("a", "b") }} {%- if is_incremental() %} {{ this }} {% endif -%}'],
  ["macros", "{{ ref(var('input')) }}"],
  ["macros", "{% if var('full') %} a {% endif %} target.name"],
  ["macros", "{% if target.type == 'postgres' %} a {% endif %}"],
  ["environment", "{% if target.name == 'prod' %} a {% endif %}"],
  ["environment", "{{ star() }}"],
])("a template depends on %s: %s", (templating, template) => {
  const read = templateReader({
    "macro.a.star": { macro_sql: "{{ columns() }}", depends_on: { macros: ["macro.a.columns"] } },
    "macro.a.columns": { macro_sql: "{{ adapter.get_columns_in_relation(x) }}" },
  });
  expect(read(template, ["macro.a.star"]).templating).toBe(templating);
});
