import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import getPort from "get-port";
import pTimeout from "p-timeout";
import { daemonClient } from "../../src/server/client.ts";
import { CLEAN_ENV } from "../support/vigil.ts";

const HEAP_MB = 200;

/** Keeps `wanted` replicas of the built daemon running, as an orchestrator would. A frozen one does not count. */
export class Replicas {
  wanted = 2;
  /** Replicas that were running and then ended without being told to, or answered SIGTERM with a failure. */
  crashes = [];
  #all = new Set();
  #started = 0;
  #calls = 0;
  #timer = setInterval(() => this.#fill(), 250);
  #killAll = () => this.#all.forEach(({ child }) => void child?.kill("SIGKILL"));
  #setup;

  constructor(setup) {
    this.#setup = setup;
    process.once("exit", this.#killAll);
  }

  get active() {
    return [...this.#all].filter(({ child, frozen, ending }) => child && !frozen && !ending);
  }

  get running() {
    return this.active.filter(({ running }) => running);
  }

  #fill() {
    const present = [...this.#all].filter(({ frozen, ending }) => !frozen && !ending);
    for (let count = present.length; count < this.wanted; count++) this.#start();
  }

  async #start() {
    const { main, folder, proxy, settings } = this.#setup;
    const replica = { name: `replica-${++this.#started}` };
    this.#all.add(replica);
    const port = await getPort({ host: "127.0.0.1" });
    if (this.wanted === 0) return this.#all.delete(replica);
    const datahub = { ...settings.datahub, server: `${proxy.url}/${replica.name}` };
    const config = join(folder, `${replica.name}.json`);
    writeFileSync(config, JSON.stringify({ ...settings, datahub, http: { port } }));
    const args = [`--max-old-space-size=${HEAP_MB}`, main, "run", "--config", config];
    const child = spawn(process.execPath, args, { env: CLEAN_ENV, stdio: ["ignore", "ignore", "pipe"] });
    let tail = "";
    child.stderr.pipe(createWriteStream(join(folder, `${replica.name}.log`)));
    child.stderr.on("data", (text) => {
      replica.running ||= text.includes("Vigil is running");
      tail = (tail + text).slice(-600);
    });
    const ended = once(child, "close").then(([code, signal]) => {
      this.#all.delete(replica);
      // One that cannot start, because a service is down, is meant to exit and be started again.
      if (replica.running && (!replica.ending || code))
        this.crashes.push(`${replica.name} ended with ${code ?? signal} at ${new Date().toISOString()}: ${tail}`);
    });
    Object.assign(replica, { child, ended, call: daemonClient(`http://127.0.0.1:${port}`, undefined) });
  }

  end(replica, signal) {
    replica.ending = true;
    replica.child.kill(signal);
    return replica.ended;
  }

  async freeze(replica, ms) {
    replica.frozen = true;
    replica.child.kill("SIGSTOP");
    await sleep(ms);
    replica.child.kill("SIGCONT");
    replica.frozen = false;
  }

  /** Calls each running replica in turn, as a load balancer would. */
  async call(name, input = {}) {
    const replica = this.running[this.#calls++ % this.running.length];
    if (!replica) throw new Error("no replica is running");
    return pTimeout(replica.call(name, input), { milliseconds: 15_000 });
  }

  async close() {
    this.wanted = 0;
    clearInterval(this.#timer);
    await Promise.all([...this.#all].map((replica) => replica.child && this.end(replica, "SIGKILL")));
    process.off("exit", this.#killAll);
  }
}
