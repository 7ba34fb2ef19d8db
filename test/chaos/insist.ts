import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../src/base/errors.ts";

/** The harness's own calls meet the faults too. This repeats one until it succeeds. */
export async function insist(what, attempt, patienceMs = 150_000) {
  for (const deadline = Date.now() + patienceMs; ; await sleep(200)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}: ${messageOf(error)}`);
    }
  }
}
