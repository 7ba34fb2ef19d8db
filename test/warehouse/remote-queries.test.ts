import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { expect, it, onTestFinished, vi } from "vitest";
import { RemoteQueries } from "../../src/warehouse/engines/remote-queries.ts";
import { ping } from "./lakehouse.ts";

it("cancels a query that the service accepts only after its time is up", async () => {
  const cancel = vi.fn(async () => {});
  let accept = () => {};
  const accepted = new Promise<void>((resolve) => {
    accept = resolve;
  });
  const queries = new RemoteQueries(1);
  const running = queries.run(() => accepted.then(() => ({ rows: () => new Promise(() => {}), cancel })));
  await expect(running).rejects.toThrow("stopped after");
  accept();
  await queries.close();
  expect(cancel).toHaveBeenCalledOnce();
});

it("cancels a query whose result could not be fetched, and none that has answered", async () => {
  const [lost, answered] = [vi.fn(async () => {}), vi.fn(async () => {})];
  const queries = new RemoteQueries(60_000);
  const reset = () => Promise.reject(new Error("reset"));
  await expect(queries.run(async () => ({ rows: reset, cancel: lost }))).rejects.toThrow("reset");
  expect(await queries.run(async () => ({ rows: async () => [[1]], cancel: answered }))).toEqual([[1]]);
  await queries.close();
  expect([lost.mock.calls.length, answered.mock.calls.length]).toEqual([1, 0]);
});

it("starts no query once it is closing", async () => {
  const start = vi.fn();
  const queries = new RemoteQueries(60_000);
  const closing = queries.close();
  await expect(queries.run(start)).rejects.toThrow("shutting down");
  await closing;
  expect(start).not.toHaveBeenCalled();
});

it.each([
  ["trino", "trino://vigil@127.0.0.1:PORT"],
  ["databricks", "databricks://token:hunter2@127.0.0.1:PORT?http_path=/sql"],
])("gives up on a silent %s server, and leaves no socket open", async (platform, url) => {
  const open = new Set<Socket>();
  const server = createServer((socket) => {
    open.add(socket);
    socket
      .on("error", () => {})
      .on("close", () => open.delete(socket))
      .resume();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const settings = { platform, url: url.replace("PORT", server.address().port), timeout: "1s" };
  await expect(ping(settings)).rejects.toThrow("stopped after 1 s");
  await vi.waitFor(() => expect(open.size).toBe(0), 30_000);
});
