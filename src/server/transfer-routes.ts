import { Readable } from "node:stream";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { FastifyInstance } from "fastify";
import { JSON_LINES, MAX_IMPORT_BYTES, TRANSFERS, type Transfers } from "../api/transfers.ts";
import { validate } from "../events/input.ts";

export async function addTransferRoutes(app: FastifyInstance, transfers: Transfers): Promise<void> {
  const { export: exporting, import: importing } = TRANSFERS;
  app.get(
    exporting.path,
    { schema: { operationId: "export", summary: exporting.summary, querystring: exporting.input } },
    async (request, reply) => {
      const lines = await transfers.exportMemories(validate(exporting.input, request.query));
      return reply.type(JSON_LINES).send(Readable.from(lines));
    },
  );
  // The parser is in a scope of its own, so that no other route takes this type or this much.
  await app.register(async (scope) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser(
      [JSON_LINES, "application/jsonl", "application/json"],
      { parseAs: "buffer" },
      (_, body, done) => done(null, legacyHookDecode(body as Buffer)),
    );
    const schema = { operationId: "import", summary: importing.summary, response: { 200: importing.output } };
    scope.post<{ Body: string | undefined }>(importing.path, { bodyLimit: MAX_IMPORT_BYTES, schema }, (request) =>
      transfers.importMemories(request.body ?? ""),
    );
  });
}
