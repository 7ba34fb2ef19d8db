import { messageOf } from "../base/errors.ts";
import { binder } from "../ledger/binder.ts";
import type { Services } from "../services.ts";
import type { Input, Output } from "./api.ts";
import { causesAmong } from "./causes.ts";
import type { Stored } from "./memory.ts";
import type { Status } from "./rules/finding.ts";
import { narrowed, type Selection, select } from "./selection.ts";
import { viewOf } from "./views.ts";

async function withCause({ ledger }: Services, selection: Selection, id: string): Promise<Selection> {
  const members = (await causesAmong(ledger, selection)).get(id)?.members.keys() ?? [];
  const urns = [...members];
  return narrowed(selection, (bind) => `urn = any (${bind(urns)}::text[])`);
}

export async function listMemories(
  services: Services,
  { status, cause, limit, offset, reveal, ...filters }: Input<"list">,
): Promise<Output<"list">> {
  const filtered = await select(services, filters);
  const { where, problem } = cause ? await withCause(services, filtered, cause) : filtered;
  const { values, bind } = binder();
  const among = where(bind);
  const counting = services.ledger.query<{ status: Status; count: number }>(
    `select status, count(*)::int from memories where ${among} group by status`,
    [...values],
  );
  const paging = services.ledger.query<Stored>(
    `select body as memory from memories where urn in (
       select urn from memories where ${among} ${status ? `and status = ${bind(status)}` : ""}
       order by recorded_at desc, urn limit ${bind(limit)} offset ${bind(offset)}
     ) order by recorded_at desc, urn`,
    values,
  );
  const [groups, page] = await Promise.all([counting, paging]);
  const counts = {
    VALID: 0,
    SUSPECT: 0,
    EXPIRED: 0,
    ...Object.fromEntries(groups.map((group) => [group.status, group.count])),
  };
  const total = status ? counts[status] : counts.VALID + counts.SUSPECT + counts.EXPIRED;
  const warning = problem ? `Memories on the asset's siblings may be missing: ${messageOf(problem)}` : null;
  return { total, counts, warning, memories: page.map(({ memory }) => viewOf(memory, reveal)) };
}
