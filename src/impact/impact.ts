import pLimit from "p-limit";
import { UnavailableError } from "../base/errors.ts";
import { entityTypeOf } from "../datahub/urn.ts";
import { watchedAmong } from "../memory/store.ts";
import type { Services } from "../services.ts";
import { type Branch, MAX_LISTED, type Report } from "./api.ts";
import { BranchCatalog, CurrentCatalog } from "./catalogs.ts";
import { Comparison, causesOf } from "./comparison.ts";
import { overlayOfProject } from "./dbt/project.ts";
import { affectedMemories } from "./memories.ts";
import { MAX_ENTITIES, MAX_MODELS, modelsBelow, modelsReached } from "./models.ts";
import type { Overlay } from "./overlay.ts";
import { overlayOfProposals } from "./proposals.ts";

const MAX_WAITING = 8;
/** Comparing SQL holds up the daemon's other work, so few entities are judged at a time. */
const ENTITIES_PER_PAGE = 20;

const WALK_CUT = `The walk stopped at diagnosis.max_depth, ${MAX_ENTITIES} entities or ${MAX_MODELS} ML models, so more may be reached`;

async function reportOn(
  services: Services,
  overlay: Overlay,
  current: CurrentCatalog,
  branch: BranchCatalog,
): Promise<Report> {
  const { ledger, config } = services;
  const comparison = new Comparison(services, current, branch);
  const differing = await comparison.differing([...overlay.edits.keys()]);
  const written = differing.flatMap((urn) => comparison.after.survey.world.get(urn)?.outputs ?? []);
  const memories = await affectedMemories(ledger, comparison, [...differing, ...written]);

  const existing = await current.read(differing, []);
  const changed = differing.filter((urn) => existing.has(urn) && entityTypeOf(urn) !== "assertion");
  const changes = (
    await comparison.findingsOn(
      changed.map((urn) => [urn]),
      ENTITIES_PER_PAGE,
    )
  )
    .map((findings, at) => ({
      urn: changed[at] as string,
      causes: causesOf(findings.filter(({ urn }) => urn === changed[at])),
    }))
    .filter(({ causes }) => causes.length > 0)
    .sort((a, b) => (a.urn < b.urn ? -1 : 1));

  const uncertain = overlay.unchecked.flatMap(({ urns }) => urns);
  const { lineages, truncated } = await modelsBelow([...new Set([...changed, ...uncertain])], current, config);
  const meaningful = changes.map(({ urn }) => urn);
  const models = await modelsReached(lineages, { changed, meaningful }, current, comparison);

  const reliedOn = new Set([
    ...(await watchedAmong(ledger, uncertain)),
    ...lineages.flatMap(({ hops }) => hops.map(({ urn }) => urn)),
  ]);
  const unchecked = overlay.unchecked
    .filter(({ urns }) => urns.length === 0 || urns.some((urn) => reliedOn.has(urn)))
    .map(({ name, why }) => ({ name, why }));
  if (truncated) unchecked.unshift({ name: "Lineage", why: WALK_CUT });

  const expired = memories.filter(({ to }) => to === "EXPIRED").length;
  return {
    counts: {
      expired,
      suspect: memories.length - expired,
      models: models.length,
      changes: changes.length,
      unchecked: unchecked.length,
    },
    memories: memories.slice(0, MAX_LISTED),
    models,
    changes: changes.slice(0, MAX_LISTED),
    unchecked: unchecked.slice(0, MAX_LISTED),
  };
}

async function impactOf(services: Services, { dbt, proposals = [] }: Branch): Promise<Report> {
  const current = new CurrentCatalog(services.config);
  let branch: BranchCatalog | undefined;
  try {
    const overlay = dbt ? await overlayOfProject(dbt, current) : await overlayOfProposals(proposals, current);
    branch = new BranchCatalog(services.config, current, overlay);
    return await reportOn(services, overlay, current, branch);
  } finally {
    await Promise.all([current.close(), branch?.close()]);
  }
}

/** Says what a branch would do to memories and ML models. Requests take turns, since each holds a project in memory. */
export function createImpact(services: Services): (branch: Branch) => Promise<Report> {
  const inTurn = pLimit(1);
  return async (branch) => {
    if (inTurn.pendingCount >= MAX_WAITING)
      throw new UnavailableError(`${MAX_WAITING} other branches are waiting to be judged: try again shortly`);
    return inTurn(() => impactOf(services, branch));
  };
}
