import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../src/base/errors.ts";

/** Repeats an attempt until it does not throw. The harness needs this because the faults hit its own calls too. */
export async function waitFor(what, attempt, timeoutMs = 150_000) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(200)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}: ${messageOf(error)}`);
    }
  }
}
