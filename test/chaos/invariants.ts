import { groupBy, isEqual, sortBy } from "es-toolkit";
import { nameOf } from "../../src/datahub/urn.ts";
import { shownDocument, shownTable } from "../../src/demo/shown.ts";
import { VIGIL_ACTOR } from "../stories/history.ts";
import { foreignIn } from "./other-writer.ts";
import { UNKNOWN_MODEL } from "./workload.ts";

// Each invariant yields its violations. All but the dead letters are judged from GMS: its state, and its log of writes.

const TAGS_OF = { VALID: [], SUSPECT: ["vigil.suspect"], EXPIRED: ["vigil.expired"] };

const ours = (tags) => tags.filter((tag) => tag.startsWith("vigil."));
const propertyIn = ({ value }, name) =>
  value.properties.find(({ propertyUrn }) => propertyUrn.endsWith(`:vigil.${name}`))?.values[0].string;

function* differences(what, got, wanted) {
  for (const key of Object.keys(wanted))
    if (!isEqual(got[key], wanted[key]))
      yield `${what}: ${key} is ${JSON.stringify(got[key])}, and should be ${JSON.stringify(wanted[key])}`;
}

function* memoryShows(gms, urn, status, more = {}) {
  const shown = shownDocument(gms, urn);
  const wanted = { status, tags: TAGS_OF[status], published: status !== "EXPIRED", ...more };
  yield* differences(urn, { ...shown, tags: ours(shown.tags) }, wanted);
}

/** Whether values were true in the order written, each no later than its write. Returns the first that was not. */
function firstOutOfOrder(writes, timeline, matches) {
  let at = 0;
  return writes.find((write) => {
    at = timeline.findIndex(({ time, truth }, n) => n >= at && time <= write.time && matches(write, truth));
    return at < 0;
  });
}

const documentsNamed = (gms, kind) => gms.urns("document").filter((urn) => urn.includes(`:vigil-${kind}-`));

export const INVARIANTS = {
  *"final verdicts"({ gms, catalog, pipelines, decisions }) {
    for (const { urn, timeline } of catalog.memories) {
      const { status, owner = VIGIL_ACTOR } = timeline.at(-1).truth;
      yield* memoryShows(gms, urn, status, { escalateTo: [owner] });
    }
    for (const { memory, stalled } of pipelines) yield* memoryShows(gms, memory, stalled ? "SUSPECT" : "VALID");
    const [found, recorded] = [
      documentsNamed(gms, "memory").length,
      catalog.memories.length + pipelines.length + decisions.length,
    ];
    if (found !== recorded) yield `${found} documents for ${recorded} memories`;
  },

  *"no false or outdated verdict"({ catalog, pipelines, wiped }, { written }) {
    const verdicts = groupBy(
      written.filter(({ aspect, time }) => aspect === "structuredProperties" && !(time >= wiped?.at)),
      ({ urn }) => urn,
    );
    const checks = {
      status: (write, { status, statusIgnoringUndone }) =>
        [status, statusIgnoringUndone].includes(propertyIn(write, "status")),
      escalateTo: (write, { owner = VIGIL_ACTOR }) => propertyIn(write, "escalateTo") === owner,
    };
    for (const { urn, timeline } of catalog.memories) {
      for (const [name, matches] of Object.entries(checks)) {
        const wrong = firstOutOfOrder(verdicts[urn] ?? [], timeline, matches);
        if (wrong) yield `${urn} was given ${name} ${propertyIn(wrong, name)} at ${new Date(wrong.time).toISOString()}`;
      }
    }
    for (const { memory, stalls } of pipelines) {
      const possible = stalls > 0 ? ["VALID", "SUSPECT"] : ["VALID"];
      for (const write of verdicts[memory] ?? [])
        if (!possible.includes(propertyIn(write, "status"))) yield `${memory} was ${propertyIn(write, "status")}`;
    }
    for (const [urn, writes] of Object.entries(verdicts)) {
      const times = writes.map((write) => propertyIn(write, "validatedAt"));
      if (!isEqual(times, times.toSorted())) yield `${urn} was given an older verdict: ${times}`;
    }
  },

  // A memory's audits must lead from VALID to its status, step by step. One that is lost or doubled breaks the chain.
  *"one audit for each change"({ gms, catalog, pipelines, wiped }) {
    if (wiped) return;
    const audits = documentsNamed(gms, "audit").map((urn) => gms.entity(urn).documentInfo);
    const mentions = audits.flatMap((audit) => audit.relatedDocuments.map(({ document }) => ({ ...audit, document })));
    const byMemory = groupBy(mentions, ({ document }) => document);
    for (const urn of [...catalog.memories.map((memory) => memory.urn), ...pipelines.map(({ memory }) => memory)]) {
      const inOrder = sortBy(byMemory[urn] ?? [], [({ created }) => created.time]);
      const steps = inOrder.map(({ title }) => /from (\w+) to (\w+)/.exec(title).slice(1));
      const { status } = shownDocument(gms, urn);
      if (!isEqual(["VALID", ...steps.map(([, to]) => to)], [...steps.map(([from]) => from), status]))
        yield `${urn} is ${status}, and its audits say ${steps.map((step) => step.join(">")).join(" ") || "nothing"}`;
    }
  },

  *"a wipe changes no verdict"({ gms, wiped }, { written }) {
    if (!wiped) return;
    for (const write of written.filter(({ aspect, time }) => aspect === "structuredProperties" && time >= wiped.at))
      if (propertyIn(write, "status") !== wiped.statuses.get(write.urn))
        yield `${write.urn} was ${wiped.statuses.get(write.urn)}, and came back ${propertyIn(write, "status")}`;
    for (const urn of documentsNamed(gms, "audit")) yield `${urn} says ${gms.entity(urn).documentInfo.title}`;
  },

  *"people's decisions stand"({ gms, decisions }, { written }) {
    for (const { forgotten, secret, urn, edited } of decisions) {
      if (gms.entity(forgotten)) yield `${forgotten} was forgotten, and exists`;
      const erased = written.findIndex(({ value }) =>
        JSON.stringify(value ?? "").includes(`${forgotten}\\",\\"forgotten`),
      );
      if (erased < 0) yield `${forgotten} has no tombstone`;
      for (const write of written.slice(erased + 1))
        if (JSON.stringify(write.value ?? "").includes(secret)) yield `forgotten text was written to ${write.urn}`;
      const text = gms.entity(urn)?.documentInfo.contents.text;
      if (text !== edited) yield `${urn} was edited by a person, and says ${text}`;
    }
  },

  *"incidents and guards"({ gms, pipelines }, { written }) {
    const assertions = gms.urns("assertion").map((urn) => JSON.stringify(gms.entity(urn).assertionInfo));
    for (const { tables, stalls, stalled } of pipelines) {
      for (const urn of Object.values(tables)) {
        const { tags, notes, incidents, guards } = shownTable(gms, urn);
        const [most, open] = urn === tables.staging_trips ? [stalls, Number(stalled)] : [0, 0];
        const active = incidents.filter((state) => state === "ACTIVE").length;
        const got = { incidents: active, tags: ours(tags).length, notes: notes.length };
        yield* differences(nameOf(urn), got, { incidents: open, tags: open, notes: open });
        if (incidents.length > most) yield `${nameOf(urn)} has had ${incidents.length} incidents for ${most} stalls`;
        if (assertions.filter((info) => info.includes(urn)).length > 1) yield `${nameOf(urn)} has several assertions`;
        if (open && guards[0]?.result !== "FAILURE") yield `${nameOf(urn)} has no failing guard`;
      }
    }
    for (const { urn, aspect, value, previous } of written)
      if (aspect === "incidentInfo" && previous?.status.state === "RESOLVED" && value.status.state === "ACTIVE")
        yield `${urn} was reopened`;
  },

  *"one report for each alarm"({ gms, pipelines }) {
    const reports = documentsNamed(gms, "report").map((urn) => shownDocument(gms, urn));
    for (const { models, stalled, stalls } of pipelines.filter(({ alarmed }) => alarmed)) {
      for (const model of models) {
        const standing = reports.filter(({ published, title }) => published && title.includes(`of ${nameOf(model)}:`));
        const verdicts = standing.map(({ title }) => /pipeline \w+|inconclusive/.exec(title)[0]);
        // A stall that was mended before Vigil could look leaves a sound pipeline to clear.
        const right = stalled ? [["pipeline failure"]] : [["pipeline cleared"], ...(stalls > 0 ? [[]] : [])];
        if (!right.some((one) => isEqual(one, verdicts))) yield `${nameOf(model)} has the reports [${verdicts}]`;
      }
    }
  },

  *"no phantom entity"({ gms, catalog }, { written }) {
    for (const { urn, aspect } of written)
      if (aspect.endsWith("Key") && !/^urn:li:\w+:vigil[-.]/.test(urn)) yield `Vigil created ${urn}`;
    for (const urn of [UNKNOWN_MODEL, ...catalog.tables.flatMap(({ urn, deleted }) => (deleted ? urn : []))])
      if (gms.entity(urn)) yield `${urn} exists`;
  },

  *"no foreign tag or property changed"(_, { written }) {
    for (const { urn, aspect, value, previous } of written)
      if (["globalTags", "structuredProperties"].includes(aspect))
        yield* differences(urn, { [aspect]: foreignIn(value) }, { [aspect]: foreignIn(previous) });
  },

  *"dead letters"({ badRecords, topics, restored }, { letters }) {
    // The dead letters since a backup are lost with the ledger. They were judged before the restore.
    for (const bad of restored ? [] : badRecords.filter((record) => !topics.hasExpired(record))) {
      const causes = letters.filter(({ origin }) => origin === bad.origin).map(({ cause }) => cause);
      if (causes.length !== 1 || !bad.cause.test(causes[0])) yield `${bad.origin} (${bad.cause}) has [${causes}]`;
    }
    if (!restored && !letters.some(({ key }) => key === UNKNOWN_MODEL)) yield "the unknown model was not reported";
    // A send that the broker's crash cut short is repeated, so a bad record can be in the log twice.
    const explained = ({ key, handler, cause }) =>
      key === UNKNOWN_MODEL || (!handler && badRecords.some((bad) => bad.cause.test(cause)));
    for (const letter of letters.filter((one) => !explained(one)))
      yield `unexpected: ${letter.handler} ${letter.key ?? letter.origin}: ${letter.cause}`;
  },

  "no crash": ({ replicas }) => replicas.crashes,
};

export async function violationsOf(harness) {
  const { deadLetters: letters } = await harness.replicas.call("deadLetters", { limit: 1000 });
  const written = (await harness.history()).filter(({ actor }) => actor === VIGIL_ACTOR);
  return Object.entries(INVARIANTS).flatMap(([name, check]) =>
    [...check(harness, { written, letters })].map((violation) => `${name}: ${violation}`),
  );
}
