import { uniq } from "es-toolkit";
import { NotFoundError } from "../../base/errors.ts";
import { readLinks, updateLink } from "../../datahub/links.ts";
import { hasVersions, parentsOf } from "../../datahub/model-versions.ts";
import { walkUpstream } from "../../diagnosis/lineage/upstream.ts";
import type { IncidentServices } from "../services.ts";
import { guardTables } from "./commands.ts";
import { findGuards } from "./records.ts";
import { watchedSubjects } from "./watched.ts";

// Keeps guards and links on a model group or a deployment up to date with its versions.

export const FOLLOW_RETRAINS = "follow-retrains";

/** The graph index lags the event, so a deployment may not yet list its new version. */
const SECOND_LOOK_MS = 60_000;

/** Guards any table that the serving version reads and its predecessor did not, unless a person removed that guard. */
async function extendWatch(services: IncidentServices, subject: string): Promise<void> {
  const lineage = await walkUpstream(subject, services).catch((error: unknown) => {
    if (!(error instanceof NotFoundError)) throw error;
  });
  const tables = (lineage?.tables ?? []).map(({ urn }) => urn).filter(services.warehouses.serves);
  const guards = await findGuards(services, tables);
  const isNew = (table: string): boolean => {
    const guard = guards.get(table)?.body;
    return !guard || !(guard.removed || guard.watchedFor.includes(subject));
  };
  await guardTables(services, subject, tables.filter(isNew), { extending: true });
}

/** Takes versions that have changed, and groups and deployments that are due another look. */
export async function followRetrains(services: IncidentServices, urns: string[]): Promise<void> {
  const { datahub, ledger, work, config } = services;
  const versions = await datahub.read(
    urns.filter((urn) => !hasVersions(urn)),
    ["mlModelProperties"],
  );
  const changed = [...versions.values()].flatMap(parentsOf);
  const parents = uniq([...changed, ...urns.filter(hasVersions)]);
  if (parents.length === 0) return;

  const linked = (await readLinks(datahub, parents)).map(({ model }) => model);
  const watched = (await watchedSubjects(ledger)).filter((urn) => parents.includes(urn));
  for (const model of linked) await updateLink(datahub, { model, actor: config.datahub.actor }, (tables) => tables);
  for (const subject of watched) await extendWatch(services, subject);
  const again = [...linked, ...watched].filter((urn) => changed.includes(urn));
  await work.runLater(ledger, FOLLOW_RETRAINS, again, SECOND_LOOK_MS);
}

/** Queues every watched group and deployment, for the events that never came and the lineage that changed above them. */
export async function sweepRetrains({ ledger, work }: IncidentServices): Promise<void> {
  await work.mark(ledger, FOLLOW_RETRAINS, (await watchedSubjects(ledger)).filter(hasVersions));
}
