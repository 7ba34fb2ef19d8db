import { pick, uniq } from "es-toolkit";
import { describe, expect, it, onTestFinished } from "vitest";
import { SYSTEM_ACTOR } from "../../src/base/metadata/aspect.ts";
import { startDemo } from "../../src/demo/demo.ts";
import { pipelineOn } from "../../src/demo/pipeline.ts";
import { shownTable } from "../../src/demo/shown.ts";
import { TIMESERIES_TOPIC } from "../../src/sandbox/gms/topic.ts";
import { startSandbox } from "../../src/sandbox/server.ts";
import { documentInfo, entry, table } from "../support/catalog.ts";
import { hasPython, runPython } from "../support/python.ts";
import { eventually, quiet, scratchFolder } from "../support/vigil.ts";
import { play } from "./expected.ts";
import { followHistory } from "./history.ts";

const faultsIn = async (writes) =>
  JSON.parse(await runPython(["test/stories/check_aspects.py"], JSON.stringify(writes)));

/** Makes Vigil write what the stories do not. */
async function epilogue({ gms, call, warehouse }, [{ memories }]) {
  const { model, tables } = pipelineOn(warehouse);
  const [expired, suspect, , , untouched] = memories.map(({ urn }) => urn);
  await call("record", { title: "Tips", text: "Ask finance.", dependsOn: [tables.raw_trips], supersedes: expired });
  await call("confirm", { urn: suspect });
  await call("forget", { urn: untouched });
  const note = "urn:li:document:note";
  gms.ingest([entry(note, "documentInfo", documentInfo("Trips.", { relatedAssets: [{ asset: tables.raw_trips }] }))]);
  await call("adopt", { urn: note });
  await call("watch", { urn: model });
  const shows = (holds) => eventually(() => holds(shownTable(gms, tables.raw_trips)));
  await shows(({ guards }) => guards[0].result === "SUCCESS");
  await warehouse.run(["ALTER TABLE raw_trips RENAME TO moved"]);
  await shows(({ guards }) => guards[0].result !== "SUCCESS");
  await warehouse.run(["ALTER TABLE moved RENAME TO raw_trips", "ALTER TABLE raw_trips DROP COLUMN miles"]);
  await shows(({ guards, incidents }) => guards[0].type === "CUSTOM" && incidents.includes("ACTIVE"));
  for (const urn of Object.values(tables)) await call("removeGuard", { urn });
  await quiet(call);
}

describe.skipIf(!hasPython("datahub"))("PyPI's acryl-datahub", { timeout: 240_000 }, () => {
  it("accepts every aspect that Vigil writes, and knows all of their fields", async () => {
    const demo = await startDemo(scratchFolder());
    onTestFinished(demo.stop);
    await epilogue(demo, await play(demo));
    const logs = await Promise.all([followHistory(demo.gms)(), followHistory(demo.gms, TIMESERIES_TOPIC)()]);
    // With no credentials and no actor set, GMS stamps Vigil's writes as the system's.
    const writes = logs.flat().filter(({ actor, value }) => actor === SYSTEM_ACTOR && value);
    const everyKind = `assertionInfo assertionRunEvent documentInfo documentSettings globalTags incidentInfo postInfo
      platformResourceInfo propertyDefinition status structuredProperties subTypes tagProperties`.split(/\s+/);
    expect(uniq(writes.map(({ aspect }) => aspect))).toEqual(expect.arrayContaining(everyKind));
    expect(await faultsIn(writes.map((write) => pick(write, ["urn", "aspect", "value"])))).toEqual([]);
  });

  it("refuses an unknown field, a missing one, a wrong symbol and an aspect on the wrong type", async () => {
    const info = (extra) => ({ urn: "urn:li:document:a", aspect: "documentInfo", value: documentInfo("Text", extra) });
    const faults = await faultsIn([
      info({}),
      info({ contents: { text: "Text", html: "" } }),
      info({ created: undefined }),
      info({ status: { state: "DRAFT" } }),
      { ...info({}), urn: table("orders") },
    ]);
    const causes = [/unknown field documentInfo.contents.html/, /invalid/, /invalid/, /not an aspect/];
    expect(faults).toEqual(causes.map((cause) => expect.stringMatching(cause)));
  });

  it.each(["1.5", "1.6"])("loads a %s sandbox with its REST emitter, and reads it back", async (mode) => {
    const gms = await startSandbox({ mode });
    onTestFinished(gms.close);
    const [orders, source] = [table("orders"), table("source")];
    expect(JSON.parse(await runPython(["test/stories/emit.py", gms.url, orders, source]))).toEqual(["größe"]);
    await gms.settle();
    expect(gms.entity(orders)).toMatchObject({
      upstreamLineage: { upstreams: [{ dataset: source }] },
      globalTags: { tags: [{ tag: "urn:li:tag:pii" }] },
    });
    expect(gms.entity(source).status).toEqual({ removed: false });
  });
});
