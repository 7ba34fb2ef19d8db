import { sum } from "es-toolkit";
import { messageOf } from "../base/errors.ts";
import type { Services } from "../services.ts";
import type { Input, Output } from "./api.ts";
import { causesAmong } from "./decisions/causes.ts";
import { select } from "./selection.ts";
import { countByStatus, loadNewest } from "./store/filters.ts";
import { viewOf } from "./views.ts";

export async function listMemories(
  services: Services,
  { status, cause, limit, offset, reveal, ...filters }: Input<"list">,
): Promise<Output<"list">> {
  const { ledger } = services;
  const selection = await select(services, filters, cause ? { undecided: true } : {});
  if (cause) selection.urns = [...((await causesAmong(ledger, selection)).get(cause)?.members.keys() ?? [])];
  const [counts, page] = await Promise.all([
    countByStatus(ledger, selection),
    loadNewest(ledger, { ...selection, listedAs: status }, limit, offset),
  ]);
  const total = status ? counts[status] : sum(Object.values(counts));
  const problem = selection.asset?.problem;
  const warning = problem ? `Memories on the asset's siblings may be missing: ${messageOf(problem)}` : null;
  return { total, counts, warning, memories: page.map(({ memory }) => viewOf(memory, reveal)) };
}
