import { finished } from "node:stream/promises";
import type { FastifyInstance } from "fastify";
import { megabytes, requireHeapFor } from "../base/heap.ts";

/** A body is held as text, as parsed values and as validated ones. */
const HEAP_PER_BYTE = 5;

/** Refuses a body that its route allows and the heap could not hold. */
export function refuseBodiesPastHeap(app: FastifyInstance): void {
  app.addHook("preParsing", async (request, _, payload) => {
    const length = Number(request.headers["content-length"]);
    // Fastify refuses a longer one itself, unread.
    if (!(length <= request.routeOptions.bodyLimit)) return;
    try {
      requireHeapFor(HEAP_PER_BYTE * length, `to take a request of ${megabytes(length)}, the daemon`);
    } catch (error) {
      // A client that is still sending would see a broken connection in place of the answer.
      await finished(payload.resume());
      throw error;
    }
  });
}
