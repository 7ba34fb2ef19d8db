import type { z } from "zod";
import { withExplanation } from "../explanations/api.ts";
import { IMPACT, MAX_REQUEST_BYTES } from "../impact/api.ts";
import { DIAGNOSIS_OPERATIONS as diagnosis } from "../incidents/api.ts";
import { MEMORY_OPERATIONS as memory } from "../memory/api.ts";
import { DAEMON_OPERATIONS as daemon } from "./daemon.ts";
import type { Transfers } from "./transfers.ts";

export interface Endpoint {
  method: "GET" | "POST";
  path: string;
  summary: string;
  /** The query of a GET, or the body of a POST. */
  input: z.ZodType;
  output: z.ZodType;
  status?: number;
  /** In bytes, where the server's usual limit is too small. */
  bodyLimit?: number;
}

const get = <Operation>(
  path: string,
  operation: Operation,
  summary: string,
): Operation & Omit<Endpoint, "input" | "output"> => ({ ...operation, method: "GET", path, summary });
const post = <Operation>(
  path: string,
  operation: Operation,
  summary: string,
  status = 200,
): Operation & Omit<Endpoint, "input" | "output"> => ({ ...operation, method: "POST", path, summary, status });

/** The daemon's operations. The HTTP routes, their OpenAPI description, the CLI's client and MCP all come from here. */
export const ENDPOINTS = {
  record: post("/api/memories", memory.record, "Record a memory", 201),
  recall: get("/api/recall", memory.recall, "Find the memories that answer a question and still hold"),
  list: get("/api/memories", memory.list, "List memories, newest first"),
  explain: get("/api/memories/explain", memory.explain, "Show a memory's provenance, findings and history"),
  validate: post("/api/memories/validate", memory.validate, "Check memories against DataHub now"),
  confirm: post("/api/memories/confirm", memory.confirm, "Vouch for a suspect memory"),
  restore: post("/api/memories/restore", memory.restore, "Bring an expired memory back"),
  causes: get("/api/memories/causes", memory.causes, "Group suspect and expired memories by what changed"),
  confirmCause: post("/api/memories/confirm-cause", memory.confirmCause, "Vouch for the suspect memories of one cause"),
  restoreCause: post(
    "/api/memories/restore-cause",
    memory.restoreCause,
    "Bring back the expired memories of one cause",
  ),
  restoreReturned: post(
    "/api/memories/restore-returned",
    memory.restoreReturned,
    "Restore those whose dropped columns are back",
  ),
  amend: post("/api/memories/amend", memory.amend, "Set or remove a memory's expiry date or check"),
  adopt: post("/api/memories/adopt", memory.adopt, "Make an existing document a memory"),
  forget: post("/api/memories/forget", memory.forget, "Stop watching a memory"),
  impact: post("/api/impact", { ...IMPACT, bodyLimit: MAX_REQUEST_BYTES }, "Show what a branch would affect"),
  diagnoses: get("/api/diagnoses", diagnosis.diagnoses, "List diagnoses, newest first"),
  explainDiagnosis: get(
    "/api/diagnoses/explain",
    withExplanation(diagnosis.explainDiagnosis),
    "Show all of a diagnosis's evidence",
  ),
  diagnose: post("/api/diagnoses", diagnosis.diagnose, "Diagnose a model or dataset now"),
  closeDiagnosis: post("/api/diagnoses/close", diagnosis.closeDiagnosis, "Close a diagnosis that blames no table"),
  metricPoints: get("/api/metrics", diagnosis.metricPoints, "List the points of one of a model's metrics"),
  replay: get("/api/replay", diagnosis.replay, "Show what guards and the model's alarm would have said each day"),
  guards: get("/api/guards", diagnosis.guards, "List guards with their last runs"),
  watch: post("/api/guards", diagnosis.watch, "Guard every table upstream of a model"),
  explainGuard: get("/api/guards/explain", diagnosis.explainGuard, "Show a guard with its past runs and incidents"),
  runGuard: post("/api/guards/run", diagnosis.runGuard, "Run a guard now"),
  acceptGuard: post("/api/guards/accept", diagnosis.acceptGuard, "Make a table's current state its new baseline"),
  removeGuard: post("/api/guards/remove", diagnosis.removeGuard, "Remove a guard"),
  status: get("/api/status", daemon.status, "Show the daemon's health, lag and queues"),
  deadLetters: get("/api/dead-letters", daemon.deadLetters, "List dead letters, newest first"),
  retryDeadLetter: post("/api/dead-letters/retry", daemon.retryDeadLetter, "Make a dead letter's work due again"),
  dismissDeadLetter: post("/api/dead-letters/dismiss", daemon.dismissDeadLetter, "Delete a dead letter"),
} satisfies Record<string, Endpoint>;

export type Operation = keyof typeof ENDPOINTS;
export type Question<Name extends Operation> = z.input<(typeof ENDPOINTS)[Name]["input"]>;
export type Answer<Name extends Operation> = z.output<(typeof ENDPOINTS)[Name]["output"]>;

/** The operations, taking input that has been validated. */
export type Api = Transfers & {
  [Name in Operation]: (input: z.output<(typeof ENDPOINTS)[Name]["input"]>) => Promise<Answer<Name>>;
};

/** Calls an operation, in this process or in a daemon. */
export type Call = <Name extends Operation>(name: Name, input: Question<Name>) => Promise<Answer<Name>>;
