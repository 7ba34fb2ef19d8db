import { uniq } from "es-toolkit";
import type { Config } from "../config/schema.ts";
import type { DataHub } from "../datahub/client.ts";
import { GmsError, privilegeToWrite } from "../datahub/refusals.ts";
import { entityTypeOf } from "../datahub/urn.ts";
import { type Check, type CheckResult, check, SEE_GMS_LOG } from "./check.ts";
import { newScratch, RESOURCE_KIND, type Scratch, type ScratchEntity, scratchProperty } from "./scratch.ts";

/** No aspect has this version, so a write that demands it is authorised, then refused, and stores nothing. */
export const NO_SUCH_VERSION = "999999999";

export function judgeVersion(version: string | undefined): CheckResult {
  const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version ?? "")?.map(Number) ?? [];
  const fix = 'run "vigil doctor --write-test" to see whether it works';
  if (major === undefined || minor === undefined)
    return { status: "warn", detail: `unknown (${version ?? "none given"})`, fix };
  if (major === 1 && minor >= 5 && minor <= 8) return version as string;
  return { status: "warn", detail: `${version}, and Vigil was written for 1.5 to 1.8`, fix };
}

export function checkGms(datahub: DataHub, { datahub: { token, system_client_secret } }: Config): Promise<Check> {
  return check("GMS", "check that GMS is up", async () => {
    // Even a 403 proves that the address and the token are right. The next checks say which privileges are missing.
    await isForbidden(datahub.transport.checkCredentials());
    const credentials = token ? "a token" : system_client_secret ? "system credentials" : "no credentials";
    return `${datahub.transport.server}, with ${credentials}`;
  });
}

export function isForbidden(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => false,
    (error: unknown) => {
      if (error instanceof GmsError && error.reason === "conflict") return false;
      if (error instanceof GmsError && error.reason === "forbidden") return true;
      throw error;
    },
  );
}

/** Makes the attempt on each entity, and returns the entity types for which GMS forbids it. */
export async function forbiddenTypes(
  entities: ScratchEntity[],
  attempt: (entity: ScratchEntity) => Promise<unknown>,
): Promise<string[]> {
  const forbidden = await Promise.all(entities.map((entity) => isForbidden(attempt(entity))));
  return uniq(entities.filter((_, at) => forbidden[at]).map(({ urn }) => entityTypeOf(urn)));
}

async function checkWrites(datahub: DataHub, { id, entities }: Scratch): Promise<CheckResult> {
  const tagging = { urn: entities.source.urn, aspects: { globalTags: { tags: [{ tag: entities.tag.urn }] } } };
  // GMS checks more than privileges for a property whose name it has seen, so this one has a new name.
  const attempted = [...Object.values(entities), tagging, scratchProperty(`-${id}`)];
  const types = await forbiddenTypes(attempted, ({ urn, aspects }) =>
    datahub.propose(
      Object.entries(aspects).map(([aspect, value]) => ({ urn, aspect, value, ifVersion: NO_SUCH_VERSION })),
    ),
  );
  if (types.length === 0) return "every type of entity that Vigil writes";
  return {
    status: "fail",
    detail: `GMS forbids writing to ${types.join(", ")}`,
    fix: datahub.transport.remedyFor(privilegeToWrite(types)),
  };
}

/** Tries each kind of call that Vigil makes, on entities that do not exist. It changes nothing. */
export function checkPrivileges(datahub: DataHub, config: Config): Promise<Check>[] {
  const scratch = newScratch(config.datahub.actor);
  const { table } = scratch.entities;
  const needs = (name: string, privilege: string, what: string, attempt: () => Promise<unknown>): Promise<Check> =>
    check(name, SEE_GMS_LOG, async () =>
      (await isForbidden(attempt()))
        ? { status: "fail", detail: `GMS forbids ${what}`, fix: datahub.transport.remedyFor(privilege) }
        : what,
    );
  const read = async (): Promise<void> => {
    await datahub.read(
      Object.values(scratch.entities).map(({ urn }) => urn),
      [],
    );
    await datahub.scroll("platformResource", ["platformResourceInfo"], `resourceType:"vigil_${RESOURCE_KIND}"`).next();
    await datahub.graph.neighbours([table.urn], "UPSTREAM");
  };
  const poll = (): Promise<unknown> => datahub.poll({ limit: 0, pollTimeoutSeconds: 10 });
  return [
    needs("Privilege: read", "VIEW_ENTITY_PAGE", "reading entities, search and lineage", read),
    needs("Privilege: Timeline", "GET_TIMELINE_PRIVILEGE", "reading schema history", () =>
      datahub.schemaTimeline(table.urn, 0),
    ),
    check("Privilege: write", SEE_GMS_LOG, () => checkWrites(datahub, scratch)),
    ...(config.kafka
      ? []
      : [needs("Privilege: events", "GET_METADATA_CHANGE_LOG_EVENTS", "polling the change log", poll)]),
  ];
}
