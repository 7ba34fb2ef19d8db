import type { z } from "zod";
import { withoutRecomputedFigures } from "../diagnosis/shareable.ts";
import { validate } from "../events/input.ts";
import { type Call, ENDPOINTS, type Operation } from "./endpoints.ts";

/** All that an agent may do, with the input that it may give. MCP's tools and the agent token both come from here. */
export const AGENT_INPUTS = {
  recall: ENDPOINTS.recall.input,
  record: ENDPOINTS.record.input,
  validate: ENDPOINTS.validate.input,
  explain: ENDPOINTS.explain.input.omit({ reveal: true }),
  list: ENDPOINTS.list.input.omit({ reveal: true }),
  impact: ENDPOINTS.impact.input,
  diagnose: ENDPOINTS.diagnose.input,
  explainDiagnosis: ENDPOINTS.explainDiagnosis.input,
} satisfies Partial<Record<Operation, z.ZodType>>;

export type AgentOperation = keyof typeof AGENT_INPUTS;

export function isAgentOperation(name: Operation): name is AgentOperation {
  return Object.hasOwn(AGENT_INPUTS, name);
}

/** Refuses the input that is for people, and leaves out of the answer what is for the operator alone. */
export async function callAsAgent(call: Call, name: AgentOperation, input: unknown): Promise<Record<string, unknown>> {
  return withoutRecomputedFigures(await call(name, validate(AGENT_INPUTS[name], input) as never));
}
