import type { Sql } from "../ledger/ledger.ts";
import type { Services } from "../services.ts";
import type { Doubt } from "./assess.ts";
import { commit } from "./commit.ts";
import { QUEUES, withdrawal } from "./memory.ts";
import { worstFirst } from "./rules/finding.ts";
import { loadMemories } from "./store.ts";

// What a diagnosis does to memories. Each runs in the transaction that saves the diagnosis.

/**
 * Casts doubt on the memories that depend on `entities`. Earlier doubts stay until the incident ends, because an entity
 * can be missing from the lineage only for as long as an index lags or a catalog is being ingested again.
 */
export async function setDoubt({ work }: Services, sql: Sql, doubt: Doubt, entities: string[]): Promise<void> {
  const changed = await sql.query<{ entity: string }>(
    `insert into doubts select distinct entity, $1, $3::jsonb from unnest($2::text[]) entity
     on conflict do nothing returning entity`,
    [doubt.incident, entities, JSON.stringify(doubt)],
  );
  await work.mark(
    sql,
    QUEUES.revalidate,
    changed.map(({ entity }) => entity),
  );
}

export async function liftDoubt({ work }: Services, sql: Sql, incident: string): Promise<void> {
  const lifted = await sql.query<{ entity: string }>("delete from doubts where incident = $1 returning entity", [
    incident,
  ]);
  await work.mark(
    sql,
    QUEUES.revalidate,
    lifted.map(({ entity }) => entity),
  );
}

/** Expires reports for good, with a cause such as "staging_trips has recovered". */
export async function withdrawReports(services: Services, sql: Sql, urns: string[], cause: string): Promise<void> {
  await sql.query("select from memories where urn = any ($1) order by urn for no key update", [urns]);
  const revisions = (await loadMemories(sql, urns))
    .filter(({ memory }) => !memory.findings.some(({ kind }) => kind === "withdrawn"))
    .map((stored) => {
      const finding = withdrawal(stored.memory, "withdrawn", cause, services.config.datahub.actor, Date.now());
      return {
        stored,
        memory: { ...stored.memory, findings: worstFirst([finding, ...stored.memory.findings]) },
        action: "withdrawn" as const,
      };
    });
  await commit(services, sql, revisions);
}
