import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { rm } from "node:fs/promises";

export interface Launch {
  command: string[];
  /** The server's temporary folder. It is removed with the server. */
  dir: string;
  /** What the server prints once it takes connections. */
  ready: RegExp;
  /** A signal on which the server exits at once, children included. */
  kill: NodeJS.Signals;
  user?: { uid: number; gid: number };
}

export interface Server {
  /** Ends the server and removes its data. */
  stop(): Promise<void>;
  /** Ends the server abruptly, as a crash would, and keeps its data and port. */
  down(): Promise<void>;
  /** Starts it again after `down`. */
  up(): Promise<void>;
  restart(): Promise<void>;
}

// Our end of the pipe closes however this process dies, SIGKILL included, so no server outlives it.
const WATCHDOG = `
signal=$1 dir=$2; shift 2; exec 3<&0
( (trap '' INT TERM HUP; read -r _ <&3 || { kill -s "$signal" $$; sleep 1; rm -rf "$dir"; }) >/dev/null 2>&1 & )
exec "$@" 2>&1 </dev/null 3<&-`;

function launch({ command, dir, ready, kill, user }: Launch): Promise<ChildProcess> {
  const child = spawn("sh", ["-c", WATCHDOG, "sh", kill.slice(3), dir, ...command], { cwd: dir, ...user });
  child.stdin.on("error", () => {});
  return new Promise((resolve, reject) => {
    let output = "";
    child.stdout.on("data", (chunk) => {
      output = (output + chunk).slice(-100_000);
      if (ready.test(output)) resolve(child);
    });
    child.on("error", reject);
    child.on("close", () => reject(new Error(`${command[0]} did not start:\n${output.slice(-3000)}`)));
  });
}

export async function startServer(spec: Launch): Promise<Server> {
  let child = await launch(spec);
  const running = (): boolean => child.exitCode === null && child.signalCode === null;
  async function down(): Promise<void> {
    if (!running()) return;
    child.stdin?.write("dismissed\n");
    child.kill(spec.kill);
    await once(child, "exit");
  }
  async function up(): Promise<void> {
    if (!running()) child = await launch(spec);
  }
  return {
    down,
    up,
    restart: () => down().then(up),
    stop: () => down().then(() => rm(spec.dir, { recursive: true, force: true })),
  };
}
