import type { Sql } from "../ledger/ledger.ts";
import type { Explanation } from "./explanation.ts";

export interface StoredExplanation {
  explanation: Explanation;
  /** The endpoint failed, and long enough ago to ask it again. */
  mayRetry: boolean;
}

/** A diagnosis's explanation, unless it answered another question than this one. */
export async function loadExplanation(sql: Sql, id: string, question: string): Promise<StoredExplanation | undefined> {
  const rows = await sql.query<StoredExplanation>(
    `select body as explanation, body ->> 'state' = 'failed' and saved_at < now() - interval '1 minute' as "mayRetry"
     from explanations where case_id = $1 and question = $2`,
    [id, question],
  );
  return rows[0];
}

/** Saves nothing if the diagnosis has been pruned meanwhile. */
export async function saveExplanation(sql: Sql, id: string, question: string, explanation: Explanation): Promise<void> {
  await sql.query(
    `insert into explanations (case_id, question, body) select id, $2, $3 from cases where id = $1
     on conflict (case_id) do update set question = $2, body = $3, saved_at = now()`,
    [id, question, JSON.stringify(explanation)],
  );
}
