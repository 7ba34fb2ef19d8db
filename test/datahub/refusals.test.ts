import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { parseConfig } from "../../src/config/load.ts";
import { DataHub } from "../../src/datahub/client.ts";
import { converge } from "../../src/datahub/converge.ts";
import { ConflictError, type GmsError, reasonFor, refusedUrn } from "../../src/datahub/refusals.ts";
import { type Sandbox, startSandbox } from "../../src/sandbox/server.ts";
import { documentInfo, entry, user } from "../support/catalog.ts";
import { hasShared, SHARED_DIR } from "../support/services/prerequisites.ts";

const NOTE = "urn:li:document:note";
const LONG_TEXT = "The tax is confidential. ".repeat(200);

async function connect(settings: object = {}): Promise<{ gms: Sandbox; datahub: DataHub }> {
  const gms = await startSandbox({ proposals: [entry(NOTE, "documentInfo", documentInfo("First."))] });
  const datahub = new DataHub(parseConfig({ datahub: { server: gms.url, ...settings } }));
  onTestFinished(() => datahub.close().then(gms.close));
  return { gms, datahub };
}

function refusalOf(datahub: DataHub, value: object, ifVersion?: string): Promise<GmsError> {
  return datahub.propose([{ urn: NOTE, aspect: "documentInfo", value, ifVersion }]).catch((error) => error);
}

test("a lost race is a conflict however long the aspect is, and the error holds none of its text", async () => {
  const error = await refusalOf((await connect()).datahub, documentInfo(LONG_TEXT), "7");
  expect(error).toBeInstanceOf(ConflictError);
  expect(error).toMatchObject({ status: 422, reason: "conflict", message: expect.stringContaining(NOTE) });
  expect(inspect(error, { showHidden: true })).not.toContain("confidential");
});

test("a long write that loses a race is made again", async () => {
  const { gms, datahub } = await connect();
  const interruptions = [entry(NOTE, "documentInfo", documentInfo("Second."))];
  const intents = [{ urn: NOTE, create: "never", aspects: { documentInfo: documentInfo(LONG_TEXT) } }];
  const stillWanted = async <Goal>(goals: Goal[]): Promise<Goal[]> => {
    gms.ingest(interruptions.splice(0));
    return goals;
  };
  await converge(datahub, [{ intents, published: false }], { stillWanted });
  expect([gms.entity(NOTE).documentInfo.contents.text, gms.requests["POST /aspects"]]).toEqual([LONG_TEXT, 2]);
});

test("an invalid aspect is no conflict, whatever its text says, and is not quoted", async () => {
  const asset = "urn:li:corpuser:confidential, subType=PRECONDITION, msg=Expected version 1, actual version 2)]}";
  const error = await refusalOf((await connect()).datahub, documentInfo("x", { relatedAssets: [{ asset }] }));
  expect(error).toMatchObject({ status: 422, reason: "invalid" });
  expect(inspect(error, { showHidden: true })).not.toContain("confidential");
});

test("a 403 names the entity, the privilege and the setting", async () => {
  const error = await refusalOf((await connect({ actor: user("ann") })).datahub, documentInfo("x"));
  expect(error).toMatchObject({ status: 403, reason: "forbidden" });
  expect(error.message).toMatch(/urn:li:document:note: grant EDIT_ENTITY.* or remove datahub\.actor$/);
});

test("the refused URN is the first one named, and not another that starts the same", () => {
  const body = JSON.stringify({ message: "EntityAspect:(urn:li:tag:ab,status) quotes urn:li:tag:c" });
  expect(refusedUrn(body, ["urn:li:tag:c", "urn:li:tag:a", "urn:li:tag:ab", "urn:li:tag:d"])).toBe("urn:li:tag:ab");
  expect(refusedUrn("<html>", ["urn:li:tag:a", "urn:li:tag:c"])).toBeUndefined();
});

test.skipIf(!hasShared())("of the refusals recorded from GMS, only the false conditions are conflicts", () => {
  const folder = join(SHARED_DIR, "datahub/recorded");
  const refusals = readdirSync(folder)
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => JSON.parse(readFileSync(join(folder, name), "utf8")).exchanges)
    .filter(({ response }) => response.status >= 400)
    .map(({ response }) => ({ status: response.status, body: JSON.stringify(response.body) }));
  const conflicts = refusals.filter(({ status, body }) => reasonFor(status, body) === "conflict");
  expect(conflicts).toEqual(refusals.filter(({ body }) => body.includes("PRECONDITION")));
  expect(conflicts.length).toBeGreaterThan(5);
});
