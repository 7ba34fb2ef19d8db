import { McpServer, type ToolAnnotations } from "@modelcontextprotocol/server";
import { mapValues } from "es-toolkit";
import { AGENT_INPUTS, type AgentOperation, callAsAgent } from "../api/agents.ts";
import { type Call, ENDPOINTS } from "../api/endpoints.ts";
import { VERSION } from "../base/version.ts";
import { readSkills } from "./skills.ts";
import { toolSchema } from "./tool-schemas.ts";

interface Tool {
  operation: AgentOperation;
  title: string;
  description: string;
  annotations: ToolAnnotations;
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
      "Finds what is already known about some data, checked against DataHub just now. Ask before working something out afresh. Check a SUSPECT memory's warning before using it. A withheld memory has stopped being true: derive it again from rederiveFrom. If a memory is wrong, whatever its status, record the right answer with supersedes.",
    annotations: READS,
  },
  record_memory: {
    operation: "record",
    title: "Record a memory",
    description:
      "Saves a conclusion as a DataHub document, with the columns, tables or terms that make it true, given as names (orders.total), a SQL query or URNs. Vigil doubts or withdraws it when they change. A query in the text adds the columns that it uses. To correct a memory, give its URN as supersedes. Recording the same title, text and dependencies again gives the same memory, and makes a suspect or expired one valid, so do that only after deriving it again. Read related in the answer, and supersede any that your memory contradicts. Where a query can prove it, give a check; where it ages, give expiresAt.",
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
  },
  memory_ledger: {
    operation: "list",
    title: "List memories",
    description:
      "Lists memories with their last saved status, newest first, and counts them by status. Use recall, which checks DataHub first, to get facts to rely on.",
    annotations: READS,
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
      "Shows a saved diagnosis in full: each hop's evidence, the metric that started it, and whether it is still open. Give its id, the URN of a report that recall found, or a model's name or URN for that model's latest. A resolved diagnosis describes the past.",
    annotations: READS,
  },
};

const SCHEMAS = mapValues(AGENT_INPUTS, (input, operation) => ({
  inputSchema: toolSchema(input),
  outputSchema: toolSchema(ENDPOINTS[operation].output),
}));

const SKILLS = readSkills();

export function createMcpServer(call: Call): McpServer {
  // The tools and prompts never change, so a client has no reason to hold a stream open for news of them.
  const server = new McpServer(
    { name: "vigil", version: VERSION },
    { capabilities: { tools: { listChanged: false }, prompts: { listChanged: false } } },
  );
  for (const [name, { operation, ...about }] of Object.entries(TOOLS)) {
    server.registerTool(name, { ...about, ...SCHEMAS[operation] }, async (given) => {
      const structuredContent = await callAsAgent(call, operation, given);
      return { structuredContent, content: [{ type: "text", text: JSON.stringify(structuredContent) }] };
    });
  }
  for (const { name, title, description, instructions } of SKILLS) {
    server.registerPrompt(name, { title, description }, () => ({
      description,
      messages: [{ role: "user", content: { type: "text", text: instructions } }],
    }));
  }
  return server;
}
