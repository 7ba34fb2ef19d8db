import { defineHandler } from "datahub-vigil";

const TAG = "urn:li:tag:deprecated-input";

/** Tags the datasets that read from a deprecated one, and takes the tag off again when none of their inputs is. */
export default defineHandler({
  name: "flag-deprecated-inputs",
  on: { change: { entityTypes: ["dataset"], aspects: ["deprecation", "upstreamLineage"] } },
  batch: 50,
  async run(changed, { datahub, outbox, ledger }) {
    // The event only says where to look. Deciding from current state makes repeats and reordering harmless.
    const downstreams = await datahub.graph.neighbours(changed, "DOWNSTREAM");
    const urns = [...changed, ...[...downstreams.values()].flat()].filter((urn) => urn.startsWith("urn:li:dataset:"));
    const readers = [...(await datahub.read(urns, ["upstreamLineage"])).values()].map(({ urn, aspects }) => ({
      urn,
      inputs: aspects.upstreamLineage?.upstreams.map(({ dataset }) => dataset) ?? [],
    }));
    const inputs = await datahub.read(
      readers.flatMap((reader) => reader.inputs),
      ["deprecation"],
    );
    const deprecated = (urn: string): boolean => inputs.get(urn)?.aspects.deprecation?.deprecated === true;

    // The outbox leaves other people's tags alone, retries, and reads the write back.
    await outbox.stage(
      ledger,
      readers.map(({ urn, inputs }) => ({
        key: `deprecated-input ${urn}`,
        intents: [{ urn, create: "never", tags: { [TAG]: inputs.some(deprecated) } }],
        kept: false,
      })),
    );
  },
});
