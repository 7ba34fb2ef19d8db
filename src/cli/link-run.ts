import { difference } from "es-toolkit";
import pMap from "p-map";
import { InputError, NotFoundError } from "../base/errors.ts";
import { listOf } from "../base/text.ts";
import { loadConfig } from "../config/load.ts";
import { type Entity, isLive } from "../datahub/aspects.ts";
import { DataHub } from "../datahub/client.ts";
import { type Link, listLinks, readLinks, updateLink } from "../datahub/links.ts";
import { hasVersions, isModel, parentsOf } from "../datahub/model-versions.ts";
import { chooseOne } from "../datahub/name-errors.ts";
import { urnsNamedBy } from "../datahub/names.ts";
import { resolveSubject } from "../datahub/subjects.ts";
import { entityTypeOf, nameOf, nameWithPlatform } from "../datahub/urn.ts";
import type { LinkFlags } from "./link.ts";
import { print } from "./print.ts";

const MAX_TABLES = 200;

type Edit = (change: (tables: string[]) => string[]) => Promise<Link>;

function describe({ model, tables }: Link): string {
  const which = hasVersions(model) ? "every version" : "this version only";
  if (tables.length === 0) return `${nameOf(model)} is no longer linked to any table.`;
  return [`${nameOf(model)} (${which}) reads:`, ...tables.map((urn) => `  ${nameWithPlatform(urn)}`)].join("\n");
}

/** A link outlives its model, so one that is to be listed or removed need not exist. */
async function readModel(datahub: DataHub, given: string): Promise<{ urn: string; entity: Entity | undefined }> {
  const urn = await resolveSubject(datahub, given, "model");
  if (!isModel(urn)) throw new InputError(`${urn} is not a model, a model group or a deployment`);
  return { urn, entity: (await datahub.read([urn], ["status", "mlModelProperties"])).get(urn) };
}

/** A version's link goes on its group, so that the next version has it too. */
function holderOf(urn: string, entity: Entity | undefined, { versionOnly }: LinkFlags): string {
  if (versionOnly && hasVersions(urn))
    throw new InputError(`--version-only needs one version, and ${nameOf(urn)} is not one`);
  const groups = versionOnly ? [] : (entity?.aspects.mlModelProperties?.groups ?? []);
  return chooseOne(`the group of ${nameOf(urn)}`, groups) ?? urn;
}

async function addTables(datahub: DataHub, names: string[], edit: Edit): Promise<Link> {
  const urns = await pMap(names, (name) => resolveSubject(datahub, name, "table"), { concurrency: 4 });
  const found = await datahub.read(urns, ["status"]);
  const unknown = urns.filter((urn) => entityTypeOf(urn) !== "dataset" || !isLive(found.get(urn)));
  if (unknown.length > 0) throw new NotFoundError(`DataHub has no table ${listOf(unknown)} (URNs are case-sensitive)`);
  return edit((tables) => [...tables, ...urns]);
}

/** Names are matched against the link's own tables, which DataHub may no longer have. */
function removeTables(model: string, names: string[], edit: Edit): Promise<Link> {
  return edit((tables) => {
    if (tables.length === 0) throw new NotFoundError(`${nameOf(model)} has no link: "vigil link" lists them`);
    const named = names.map((name) => {
      const urn = chooseOne(name, urnsNamedBy(name, tables));
      if (urn) return urn;
      throw new NotFoundError(`${nameOf(model)} is not linked to ${name}, only to ${listOf(tables.map(nameOf), 10)}`);
    });
    return names.length > 0 ? difference(tables, named) : [];
  });
}

async function linksAfter(
  datahub: DataHub,
  actor: string,
  given: string | undefined,
  names: string[],
  flags: LinkFlags,
): Promise<Link[]> {
  if (given === undefined) return listLinks(datahub);
  const { urn, entity } = await readModel(datahub, given);
  if (!flags.remove && names.length === 0) return readLinks(datahub, [urn, ...parentsOf(entity)]);
  if (!flags.remove && !isLive(entity)) throw new NotFoundError(`DataHub has no ${urn} (URNs are case-sensitive)`);

  const hasOwnLink = flags.remove && (await readLinks(datahub, [urn])).length > 0;
  const model = hasOwnLink ? urn : holderOf(urn, entity, flags);
  const edit: Edit = (change) => updateLink(datahub, { model, actor }, change);
  const link = await (flags.remove ? removeTables(model, names, edit) : addTables(datahub, names, edit));
  // GMS can drop a write and still answer "success".
  const [stored] = await readLinks(datahub, [model]);
  if (difference(link.tables, stored?.tables ?? []).length > 0)
    throw new Error(`DataHub did not store the link of ${nameOf(model)}: its log says why`);
  return [link];
}

/** Needs no daemon, because a link is stored only in DataHub. */
export async function runLink(model: string | undefined, tables: string[], flags: LinkFlags): Promise<void> {
  if (model === undefined && flags.remove) throw new InputError("--remove needs a model");
  if (tables.length > MAX_TABLES) throw new InputError(`give at most ${MAX_TABLES} tables at a time`);
  const config = loadConfig(flags.config);
  const datahub = new DataHub(config);
  try {
    const links = await linksAfter(datahub, config.datahub.actor, model, tables, flags);
    print(
      flags,
      { links },
      () =>
        links.map(describe).join("\n") ||
        'No links. "vigil link MODEL TABLE…" adds one, which is listed a few seconds later.',
    );
  } finally {
    await datahub.close();
  }
}
