import { hostname } from "node:os";
import { resolve } from "node:path";
import { z } from "zod";
import type { Logger } from "../base/log.ts";
import type { Config } from "../config/schema.ts";
import type { DataHub } from "../datahub/client.ts";
import { ABSENT } from "../datahub/proposals.ts";
import { ConflictError } from "../datahub/refusals.ts";
import { parseResources, RESOURCE_ASPECTS, resourceIntent, resourceUrn } from "../datahub/resources.ts";

// The record in DataHub that says which installation writes there.

const [KIND, ID] = ["installation", "owner"];

export const OWNER_URN: string = resourceUrn(KIND, ID);

const time = z.number().min(0).max(1e14);

const ownerSchema = z.object({
  /** Changes with every renewal. The owner is the installation whose ledger has it. It is no secret. */
  token: z.string().regex(/^[\w-]+$/),
  host: z.string(),
  ledger: z.string(),
  embedded: z.boolean(),
  renewedAt: time,
  /** Set by a replica that stops. Any other replica clears it. */
  stopped: z.boolean(),
  /** Set by an installation that wants to take over. The owner answers by renewing. */
  challenged: z.boolean(),
  /** The last token of each installation that lost DataHub and may still take it back, oldest first. */
  displaced: z.array(z.object({ token: z.string().regex(/^[\w-]+$/), at: time })),
});

export type Owner = z.infer<typeof ownerSchema>;

/** The record as it was read. It has no owner if it is missing or malformed. */
export interface OwnerRead {
  owner: Owner | undefined;
  version: string;
}

export async function readOwner(datahub: DataHub, log?: Logger): Promise<OwnerRead> {
  const entities = await datahub.read([OWNER_URN], RESOURCE_ASPECTS);
  const [record] = parseResources<Owner>(KIND, entities.values(), { shape: ownerSchema, log });
  return { owner: record?.body, version: entities.get(OWNER_URN)?.stamps.platformResourceInfo?.version ?? ABSENT };
}

/** Replaces the record if it is still as it was read, and returns whether it did. */
export async function writeOwner(datahub: DataHub, { version }: OwnerRead, owner: Owner): Promise<boolean> {
  const value = resourceIntent(KIND, ID, owner).aspects?.platformResourceInfo;
  return datahub.propose([{ urn: OWNER_URN, aspect: "platformResourceInfo", value, ifVersion: version }]).then(
    () => true,
    (error: unknown) => (error instanceof ConflictError ? false : Promise.reject(error)),
  );
}

/** Where an installation keeps its ledger, for people to read. It goes to DataHub, so it holds no credentials. */
export function ledgerLocation({ postgres, data_dir }: Pick<Config, "postgres" | "data_dir">): string {
  if (!postgres) return `${hostname()}:${resolve(data_dir)}`;
  if (!URL.canParse(postgres.url)) return "Postgres";
  const { host, pathname } = new URL(postgres.url);
  return `Postgres at ${host}${pathname}`;
}

export function describeOwner({ host, ledger }: Owner): string {
  return `the Vigil on ${host}, whose ledger is ${ledger}`;
}
