import { z } from "zod";
import { ForbiddenError } from "../base/errors.ts";
import { withoutRecomputedFigures } from "../diagnosis/shareable.ts";
import { validate } from "../events/input.ts";
import { switched } from "../memory/fields.ts";
import { type Call, ENDPOINTS, type Operation } from "./endpoints.ts";

const MAY_NOT_REVEAL =
  "the agent token and MCP may not reveal what an expired memory said: leave reveal out, or use http.token with the HTTP API";

/** An input without `reveal`. MCP checks input before a tool is called, so the schema itself must say why it is refused. */
function withoutReveal({ reveal: _, ...shape }: z.ZodRawShape): z.ZodType {
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" && issue.keys.includes("reveal") ? MAY_NOT_REVEAL : undefined,
  });
}

/** All that an agent may do, with the input that it may give. MCP's tools and the agent token both come from here. */
export const AGENT_INPUTS = {
  recall: ENDPOINTS.recall.input,
  record: ENDPOINTS.record.input,
  validate: ENDPOINTS.validate.input,
  explain: withoutReveal(ENDPOINTS.explain.input.shape),
  list: withoutReveal(ENDPOINTS.list.input.shape),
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
  const { reveal, ...allowed } = validate(z.looseObject({ reveal: switched }), input);
  if (reveal) throw new ForbiddenError(MAY_NOT_REVEAL);
  return withoutRecomputedFigures(await call(name, validate(AGENT_INPUTS[name], allowed) as never));
}
