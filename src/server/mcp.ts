import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import type { ToolAnnotations } from "@modelcontextprotocol/sdk/types.js";
import type { z } from "zod";
import { type Call, ENDPOINTS, type Operation } from "../api/endpoints.ts";
import { VERSION } from "../base/version.ts";
import { withoutRecomputedFigures } from "../diagnosis/shareable.ts";

interface Tool {
  operation: Operation;
  title: string;
  description: string;
  annotations: ToolAnnotations;
  /** Narrower than the operation's own, where agents must not have all of it. */
  input?: z.ZodObject;
}

const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };
const ADDS: ToolAnnotations = {
  readOnlyHint: false,
  destructiveHint: false,
  idempotentHint: true,
  openWorldHint: false,
};

const TOOLS: Record<string, Tool> = {
  recall: {
    operation: "recall",
    title: "Recall memories",
    description:
      "Finds what is already known about some data, checked against DataHub just now. Ask before working something out afresh. Check a SUSPECT memory's warning before using it. A withheld memory has stopped being true: derive it again from rederiveFrom, and record the result with supersedes.",
    annotations: READS,
  },
  record_memory: {
    operation: "record",
    title: "Record a memory",
    description:
      "Saves a conclusion as a DataHub document, with the columns, tables or terms that make it true. Vigil doubts or withdraws it when they change. Recording the same thing twice gives one memory.",
    annotations: ADDS,
  },
  validate_memories: {
    operation: "validate",
    title: "Validate memories",
    description:
      "Checks memories against DataHub now and lists those whose status would change. With apply, it also saves those verdicts.",
    annotations: ADDS,
  },
  explain_memory: {
    operation: "explain",
    title: "Explain a memory",
    description:
      "Shows what a memory rests on, what has changed with before and after, who changed it and when, and the memory's history. It never shows an expired claim.",
    annotations: READS,
    input: ENDPOINTS.explain.input.omit({ reveal: true }),
  },
  memory_ledger: {
    operation: "list",
    title: "List memories",
    description:
      "Lists memories with their last saved status, newest first, and counts them by status. Use recall, which checks DataHub first, to get facts to rely on.",
    annotations: READS,
    input: ENDPOINTS.list.input.omit({ reveal: true }),
  },
  diagnose: {
    operation: "diagnose",
    title: "Diagnose a model",
    description:
      "Finds out whether a broken pipeline or the real world is behind a model's error, or a dataset's or dashboard's odd numbers. It walks lineage, probes the warehouse read-only, and names the broken table or clears the pipeline. Inconclusive is not an all-clear. With apply, it also files a report and, on a culprit, an incident and a guard.",
    annotations: ADDS,
  },
  explain_diagnosis: {
    operation: "explainDiagnosis",
    title: "Explain a diagnosis",
    description:
      "Shows a saved diagnosis in full: each hop's evidence, the metric that started it, and whether it is still open. Give its id, the URN of a report that recall found, or a model's URN for that model's latest. A resolved diagnosis describes the past.",
    annotations: READS,
  },
};

export function createMcpServer(call: Call): McpServer {
  const server = new McpServer({ name: "vigil", version: VERSION });
  for (const [name, { operation, input, ...about }] of Object.entries(TOOLS)) {
    const schemas = {
      inputSchema: input ?? (ENDPOINTS[operation].input as z.ZodObject),
      outputSchema: ENDPOINTS[operation].output as z.ZodObject,
    };
    server.registerTool(name, { ...about, ...schemas }, async (given) => {
      const structuredContent = withoutRecomputedFigures(await call(operation, given as never)) as Record<
        string,
        unknown
      >;
      return { structuredContent, content: [{ type: "text", text: JSON.stringify(structuredContent) }] };
    });
  }
  return server;
}
