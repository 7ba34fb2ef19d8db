import fc from "fast-check";
import { expect, it } from "vitest";
import { InputError } from "../../src/base/errors.ts";
import { MAX_ALERTS, parseAlerts } from "../../src/events/alerts.ts";
import { MODEL } from "./rig.ts";

const ALERT = {
  status: "firing",
  labels: { alertname: "FareErrorHigh", model: MODEL },
  annotations: { summary: "Error is high" },
  startsAt: "2026-03-01T07:00:00.123456789+01:00",
  endsAt: "0001-01-01T00:00:00Z",
  fingerprint: "c6eadffa33fcdf37",
};
const parse = (...alerts) => parseAlerts({ version: "4", status: "firing", alerts }, "model");

it("reads an Alertmanager alert", () => {
  const timestamp = Date.parse("2026-03-01T06:00:00.123Z");
  expect(parse(ALERT).alerts).toEqual([
    {
      kind: "alert",
      modelUrn: MODEL,
      metric: "FareErrorHigh",
      firing: true,
      timestamp,
      eventId: `c6eadffa33fcdf37@${timestamp}`,
    },
  ]);
});

it("uses each alert's own status, and gives a resolution the identity of its alert", () => {
  for (const alert of [ALERT, { ...ALERT, fingerprint: undefined }]) {
    const later = { ...alert, startsAt: "2026-03-05T00:00:00Z" };
    const [fired, resolved, again] = parse(alert, { ...alert, status: "resolved" }, later).alerts;
    expect(resolved).toEqual({ ...fired, firing: false });
    expect(again.eventId).not.toBe(fired.eventId);
  }
});

it("takes Grafana's measurement rather than its condition, and a metric label over the alert's name", () => {
  const labels = { ...ALERT.labels, metric: "mape" };
  const [valued, bare] = parse({ ...ALERT, labels, values: { C: 1, B: 0.31 } }, { ...ALERT, values: null }).alerts;
  expect([valued.metric, valued.value, bare.value]).toEqual(["mape", 0.31, undefined]);
});

it.each([
  [{ labels: { alertname: "DiskFull" } }, "labels.model: is required"],
  [{ labels: { alertname: "A", model: "urn:li:tag:pii" } }, "labels.model: use the name or URN of a model"],
  [{ labels: { alertname: "DatasourceNoData", model: MODEL } }, "could not evaluate"],
  [{ status: "pending" }, "status: use firing or resolved"],
  [{ startsAt: "2999-01-01T00:00:00Z" }, "in the future"],
])("sets aside an alert with %j", (fields, cause) => {
  expect(parse({ ...ALERT, ...fields })).toMatchObject({
    alerts: [],
    unreadable: [{ origin: "alerts[0]", cause: expect.stringContaining(cause) }],
  });
});

it("refuses a body that is no webhook, or has too many alerts", () => {
  for (const body of [null, "text", {}, { alerts: {} }, { alerts: Array(MAX_ALERTS + 1).fill(ALERT) }]) {
    expect(() => parseAlerts(body, "model")).toThrow(InputError);
  }
});

it("accounts for every alert, and loses no good one to a bad neighbour", () => {
  const json = fc.jsonValue({ stringUnit: "binary" });
  const fields = fc.dictionary(fc.constantFrom(...Object.keys(ALERT), "values"), json, { maxKeys: 2 });
  fc.assert(
    fc.property(
      fc.array(
        fc.oneof(
          json,
          fields.map((some) => ({ ...ALERT, ...some })),
        ),
      ),
      (others) => {
        const { alerts, unreadable } = parse(...others, ALERT);
        expect(alerts.length + unreadable.length).toBe(others.length + 1);
        expect(alerts.at(-1)).toEqual(parse(ALERT).alerts[0]);
      },
    ),
  );
  const nested = parse(JSON.parse("[".repeat(20_000) + "]".repeat(20_000)), ALERT);
  expect(nested).toMatchObject({
    alerts: [{ firing: true }],
    unreadable: [{ cause: expect.stringMatching(/nested/) }],
  });
});
