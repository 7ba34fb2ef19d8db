import fc from "fast-check";
import { DateTime } from "luxon";
import { expect, it } from "vitest";
import { z } from "zod";
import { InputError } from "../../src/base/errors.ts";
import {
  MAX_BATCH_EVENTS,
  MAX_METRIC_BYTES,
  metricPointSchema,
  parseMetricPoint,
  readMetricBatch,
  readMetricPoint,
} from "../../src/events/metrics.ts";
import { MODEL, POINT } from "./rig.ts";

const NOW = Date.parse("2026-03-02T00:00:00Z");
const PARSED = { kind: "point", modelUrn: MODEL, metric: "mape", value: 0.2, timestamp: Date.parse(POINT.timestamp) };
const read = (text, headers = {}) => readMetricPoint(Buffer.from(text), headers, NOW);
const parse = (fields) => parseMetricPoint({ ...POINT, ...fields }, {}, NOW);

it.each([
  "2026-03-01T15:00:00+09:00",
  "2026-03-01T01:00:00-0500",
  "2026-03-01T06:00:00.000000+00:00",
  "2026-03-01T06:00:00",
  "2026-03-01 06:00:00",
  "2026-03-01T06:00Z",
])("reads %s as six o'clock UTC", (timestamp) => {
  expect(parse({ timestamp })).toEqual(PARSED);
});

it("takes asOf, a null for it, extra fields and a byte-order mark", () => {
  expect(parse({ asOf: "2026-02-28", team: "pricing" })).toEqual({ ...PARSED, asOf: "2026-02-28" });
  expect(parse({ asOf: null })).toEqual(PARSED);
  expect(read(`\uFEFF${JSON.stringify(POINT)}\r\n`)).toEqual(PARSED);
});

it("gives one identity to a CloudEvent however it is sent, and uses its time", () => {
  const { timestamp: time, ...data } = POINT;
  const event = { specversion: "1.0", id: "1", source: "/monitor", type: "metric", time };
  const structured = { "content-type": "application/cloudevents+json; charset=utf-8" };
  const points = [
    read(JSON.stringify({ ...event, data }), structured),
    read(JSON.stringify({ ...event, data })),
    read(JSON.stringify({ ...event, data: JSON.stringify(data) })),
    read(JSON.stringify({ ...event, data_base64: btoa(JSON.stringify(data)) })),
    read(JSON.stringify(data), { ce_id: "1", ce_source: "/monitor", ce_time: time }),
    read(JSON.stringify(data), { "ce-id": "1", "ce-source": "/monitor", "ce-time": time }),
  ];
  for (const point of points) expect(point).toEqual({ ...PARSED, eventId: '["/monitor","1"]' });
});

it.each([
  [{ value: Number.POSITIVE_INFINITY }, "value: use a finite number"],
  [{ value: null }, "value: use a finite number"],
  [{ value: "0.2" }, "value: use a finite number"],
  [{ value: undefined }, "value: is required"],
  [{ modelUrn: "urn:li:mlModel:(fares" }, "modelUrn: expected a name, or a whole DataHub URN"],
  [{ modelUrn: undefined }, "model: is required"],
  [{ modelUrn: "urn:li:tag:pii" }, "modelUrn: use the name or URN of a model"],
  [{ metric: "a\0b" }, "metric: remove the control characters"],
  [{ timestamp: 1772344800 }, "timestamp: use an ISO 8601 time"],
  [{ timestamp: "01/03/2026" }, "timestamp: use an ISO 8601 time"],
  [{ timestamp: "2026-02-30T00:00:00Z" }, "timestamp: use an ISO 8601 time"],
  [{ timestamp: "0001-01-01T00:00:00Z" }, "timestamp: use an ISO 8601 time"],
  [{ timestamp: "2026-03-03T00:00:01Z" }, "more than 24 hours in the future"],
  [{ asOf: "2026-02-30" }, "asOf: use a date"],
  [{ asOf: "2062-03-01" }, "asOf: 2062-03-01 is more than 24 hours in the future"],
])("refuses %j", (fields, cause) => {
  expect(() => parse(fields)).toThrow(cause);
});

it("refuses what is too large, too deep or not JSON", () => {
  expect(() => read(" ".repeat(10 * MAX_METRIC_BYTES))).toThrow("at most 65536 bytes");
  expect(() => read("[".repeat(30_000) + "]".repeat(30_000))).toThrow("nested more than 32 levels");
  expect(() => read('{"value": NaN}')).toThrow(/^not JSON/);
  expect(() => read("[]")).toThrow("expected a JSON object");
});

it("takes the model by name, and leaves alone a field called model that comes with modelUrn", () => {
  expect(parse({ modelUrn: undefined, model: " fares " }).modelUrn).toBe("fares");
  expect(parse({ modelUrn: "fares", model: { kind: "xgboost" } }).modelUrn).toBe("fares");
});

it("can be described to OpenAPI", () => {
  expect(z.toJSONSchema(metricPointSchema).required).toEqual(["metric", "value", "timestamp"]);
});

it("keeps any value, and any instant in any zone", () => {
  const value = fc.double({ noNaN: true, noDefaultInfinity: true });
  fc.assert(
    fc.property(value, fc.integer({ min: 2 ** 30, max: NOW }), fc.integer({ min: -48, max: 56 }), (value, at, zone) => {
      const timestamp = DateTime.fromMillis(at)
        .toUTC(zone * 15)
        .toISO();
      expect(parse({ value, timestamp })).toEqual({ ...PARSED, value, timestamp: at });
    }),
  );
});

it("answers anything with a sound point or a one-line InputError", () => {
  const key = fc.constantFrom(...Object.keys(POINT), "asOf", "specversion", "id", "source", "data", "data_base64");
  const json = fc.jsonValue({ stringUnit: "binary" });
  const mutated = fc.dictionary(key, json, { maxKeys: 3 }).map((fields) => ({ ...POINT, ...fields }));
  const body = fc.oneof(
    fc.uint8Array(),
    fc.oneof(json, mutated).map((value) => JSON.stringify(value)),
  );
  const headers = fc.dictionary(fc.constantFrom("ce_id", "ce_source", "ce_time", "content-type"), fc.string());
  fc.assert(
    fc.property(body, fc.option(headers, { nil: {}, freq: 2 }), (body, headers) => {
      try {
        const { value, timestamp, metric } = read(body, headers);
        return Number.isFinite(value + timestamp) && metric.isWellFormed() && !metric.includes("\0");
      } catch (error) {
        return error instanceof InputError && !error.message.includes("\n");
      }
    }),
    { numRuns: 2000 },
  );
});

const cloudEvent = (id: string, data: unknown = POINT): object => ({ specversion: "1.0", id, source: "monitor", data });
const readBatch = (events: unknown) => readMetricBatch(Buffer.from(JSON.stringify(events)), "topic/0@7", NOW);

it("reads each event of a batch as it would alone, and sets aside those that it cannot use", () => {
  const bad = [
    cloudEvent("b", { ...POINT, value: "high" }),
    POINT,
    null,
    cloudEvent("c", "x".repeat(MAX_METRIC_BYTES)),
  ];
  const { metrics, unreadable } = readBatch([cloudEvent("a"), ...bad, cloudEvent("z")]);
  expect(metrics).toEqual(["a", "z"].map((id) => parseMetricPoint(cloudEvent(id), {}, NOW)));
  expect(unreadable.map(({ origin }) => origin)).toEqual([1, 2, 3, 4].map((index) => `topic/0@7[${index}]`));
  expect(unreadable[0].cause).toBe("event 1: value: use a finite number");
  expect(readBatch([])).toEqual({ metrics: [], unreadable: [] });
});

it("refuses a batch that is no array, or is too long", () => {
  expect(() => readBatch(cloudEvent("a"))).toThrow("a batch is a JSON array");
  expect(() => readBatch(Array(MAX_BATCH_EVENTS + 1).fill(0))).toThrow(`at most ${MAX_BATCH_EVENTS} events`);
});
