import { once } from "node:events";
import { createServer, request } from "node:http";
import avro from "avsc";
import { pino } from "pino";
import { onTestFinished, vi } from "vitest";
import type { Batch, Change, Intake, MetricEvent, Unreadable } from "../../src/events/event.ts";
import { changeLogSchema } from "../../src/sandbox/gms/avro.ts";

export const log = pino({ level: process.env.VIGIL_TEST_LOG ?? "silent" });
export const MODEL = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,fares,PROD)";
export const POINT = { modelUrn: MODEL, metric: "mape", value: 0.2, timestamp: "2026-03-01T06:00:00Z" };

export const table = (name) => `urn:li:dataset:(urn:li:dataPlatform:postgres,${name},PROD)`;
export const eventually = (check) => vi.waitFor(check, { timeout: 50_000, interval: 20 });

/** Keeps what it accepts. It wants every aspect but `browsePathsV2`, and refuses batches while `refuses` says so. */
export class RecordingIntake implements Intake {
  changes: Change[] = [];
  metrics: MetricEvent[] = [];
  unreadable: Unreadable[] = [];
  missed = 0;
  refused: Batch[] = [];
  refuses = (_: Batch) => false;

  wants = (_: string, aspectName: string) => aspectName !== "browsePathsV2";

  async accept(batch: Batch) {
    if (this.refuses(batch)) {
      this.refused.push(batch);
      throw new Error("the ledger is down");
    }
    this.changes.push(...batch.changes);
    this.metrics.push(...batch.metrics);
    this.unreadable.push(...batch.unreadable);
  }

  async missedEvents() {
    this.missed++;
  }

  get urns() {
    return this.changes.map(({ urn }) => urn);
  }
}

const changeLog = avro.Type.forSchema(changeLogSchema(19) as avro.Schema);

export function changeRecord(name, { aspectName = "status", aspect = {} as unknown, id = 19, ...fields } = {}) {
  const frame = Buffer.alloc(5);
  frame.writeInt32BE(id, 1);
  const value = { value: Buffer.from(JSON.stringify(aspect)), contentType: "application/json" };
  const record = { entityType: "dataset", entityUrn: table(name), changeType: "UPSERT", aspectName, aspect: value };
  return Buffer.concat([frame, changeLog.toBuffer({ ...record, ...fields })]);
}

/** A server on loopback for the length of one test. */
export async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as { port: number }).port}`;
}

/** Forwards to `target`, unless `intercept` returns a status to answer with. It also serves as an HTTP proxy. */
export function relay(target, intercept) {
  return serve((incoming, outgoing) => {
    const status = intercept(incoming);
    if (status) return outgoing.writeHead(status).end();
    const { pathname, search } = new URL(incoming.url, target);
    const onward = request(target + pathname + search, { method: incoming.method, headers: incoming.headers });
    onward.on("response", (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
    onward.on("error", () => outgoing.destroy());
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward);
  });
}
