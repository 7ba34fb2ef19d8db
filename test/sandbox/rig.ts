import { onTestFinished } from "vitest";
import { startSandbox } from "../../src/sandbox/server.ts";

export const STAMP = { time: 0, actor: "urn:li:corpuser:etl" };
export const ROOT = "urn:li:corpuser:datahub";
export const table = (name) => `urn:li:dataset:(urn:li:dataPlatform:postgres,${name},PROD)`;
export const ORDERS = table("shop.orders");

export const entry = (entityUrn, aspectName, json, extra = {}) => ({
  entityType: entityUrn.split(":")[2],
  entityUrn,
  changeType: "UPSERT",
  aspectName,
  aspect: { json },
  ...extra,
});

export const patch = (urn, aspectName, body, extra = {}) =>
  entry(urn, aspectName, body, { changeType: "PATCH", ...extra });

/** Each column is its native type, or an object of the field's attributes. */
export const schema = (columns, extra = {}) => ({
  schemaName: "orders",
  platform: "urn:li:dataPlatform:postgres",
  version: 0,
  hash: "",
  platformSchema: { "com.linkedin.schema.MySqlDDL": { tableSchema: "" } },
  fields: Object.entries(columns).map(([fieldPath, column]) => ({
    fieldPath,
    type: { type: { "com.linkedin.schema.StringType": {} } },
    ...(typeof column === "string" ? { nativeDataType: column } : column),
  })),
  ...extra,
});

export const upstreams = (...urns) => ({ upstreams: urns.map((dataset) => ({ dataset, type: "TRANSFORMED" })) });

export const documentInfo = (text, extra = {}) => ({
  title: "A note",
  status: { state: "PUBLISHED" },
  contents: { text },
  created: STAMP,
  lastModified: STAMP,
  ...extra,
});

const escaped = (json) =>
  JSON.stringify(json).replace(/[\u0080-\uffff]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** A sandbox for one test, with a plain HTTP client. Its indexes catch up only on `settle`. */
export async function rig(options = {}) {
  const sandbox = await startSandbox({ indexLagMs: 600_000, ...options });
  onTestFinished(() => sandbox.close());
  const call = async (method, path, body, headers = {}) => {
    const init = { method, body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } };
    const response = await fetch(sandbox.url + path, init);
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: /^[[{]/.test(text) ? JSON.parse(text) : text };
  };
  const write = (entries, { async = "false", headers, encode = escaped } = {}) => {
    const proposals = entries.map((one) => {
      const contentType = one.changeType === "PATCH" ? "application/json-patch+json" : "application/json";
      return { ...one, aspect: { contentType, value: encode(one.aspect.json) } };
    });
    return call("POST", "/aspects?action=ingestProposalBatch", { async, proposals }, headers);
  };
  const poll = (query, topic = "MetadataChangeLog_Versioned_v1") =>
    call("GET", `/openapi/v1/events/poll?${new URLSearchParams({ topic, ...query })}`);
  /** The log from its start. A poll waits for its limit, so give the number expected. */
  const events = async (limit, topic) => {
    const { body } = await poll({ lookbackWindowDays: 1, limit, pollTimeoutSeconds: 1 }, topic);
    return body.events.map((event) => JSON.parse(event.value));
  };
  const logLength = async () => Object.values(JSON.parse(atob((await poll({ limit: 0 })).body.offsetId)))[0];
  const graphql = async (query, variables) => (await call("POST", "/api/graphql", { query, variables })).body;
  return { ...sandbox, call, write, poll, events, logLength, graphql };
}

export const entityPath = (urn, rest = "") =>
  `/openapi/v3/entity/${urn.split(":")[2]}/${encodeURIComponent(urn)}${rest}`;
