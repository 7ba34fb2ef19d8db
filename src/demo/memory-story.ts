import { isEqual, omit } from "es-toolkit";
import pMap from "p-map";
import type { Answer } from "../api/endpoints.ts";
import { columnUrn, datasetUrn, ownedBy, schemaOf, team, teamUrn, upsert } from "./catalog.ts";
import { type DemoEnvironment, until } from "./environment.ts";
import { type ShownDocument, shownDocument } from "./shown.ts";

const PAYMENTS = datasetUrn("snowflake", "billing.public.payments");
const ZONES = datasetUrn("snowflake", "billing.public.zones");
const VEHICLES = datasetUrn("snowflake", "billing.public.vehicles");
const ACTIVE_DRIVER = "urn:li:glossaryTerm:active_driver";
const PAYMENT_COLUMNS = { payment_id: "INTEGER", amount_cents: "INTEGER", tip_cents: "INTEGER", paid_at: "TIMESTAMP" };

const activeDriver = (definition: string): object =>
  upsert(ACTIVE_DRIVER, "glossaryTermInfo", { name: "Active driver", definition, termSource: "INTERNAL" });

const CATALOG = [
  ...["finance", "mapping", "city-operations"].map(team),
  schemaOf(PAYMENTS, PAYMENT_COLUMNS),
  schemaOf(ZONES, { zone_id: "INTEGER", borough: "TEXT" }),
  schemaOf(VEHICLES, { vehicle_id: "INTEGER", plate: "TEXT", retired_on: "DATE" }),
  activeDriver("A driver with a trip in the last 30 days."),
  ownedBy(PAYMENTS, teamUrn("finance")),
  ownedBy(ZONES, teamUrn("mapping")),
  ...[VEHICLES, ACTIVE_DRIVER].map((urn) => ownedBy(urn, teamUrn("city-operations"))),
];

const MEMORIES = [
  {
    title: "Tips are in payments.tip_cents",
    text: "To total tips, sum payments.tip_cents. Cash tips are not recorded.",
    dependsOn: [columnUrn(PAYMENTS, "tip_cents")],
  },
  {
    title: "About 4,200 drivers are active",
    text: "By the glossary's definition, about 4,200 drivers are active in any month.",
    dependsOn: [ACTIVE_DRIVER],
  },
  {
    title: "Zones 264 and 265 mean unknown",
    text: "Leave zones 264 and 265 out of any report by borough.",
    dependsOn: [ZONES],
  },
  {
    title: "Amounts are in cents",
    text: "Divide payments.amount_cents by 100 for dollars.",
    dependsOn: [columnUrn(PAYMENTS, "amount_cents")],
  },
  {
    title: "Plates are reused",
    text: "Join vehicles on vehicle_id. A retired vehicle's plate goes to a new one.",
    dependsOn: [VEHICLES],
  },
];

const CHANGES: [description: string, entry: object][] = [
  ["the column payments.tip_cents is dropped", schemaOf(PAYMENTS, omit(PAYMENT_COLUMNS, ["tip_cents"]))],
  ["the term Active driver is redefined", activeDriver("A driver with a trip in the last 7 days.")],
  ["the table zones gets a new owner", ownedBy(ZONES, teamUrn("city-operations"))],
];

export type MemoryStep =
  | { kind: "recorded"; memories: (ShownDocument & { dependsOn: string[] })[] }
  | {
      kind: "changed";
      changes: string[];
      memories: { before: ShownDocument; after: ShownDocument }[];
      question: string;
      recalled: Answer<"recall">;
    };

/** Five memories and three changes to the catalog. */
export async function* memoryStory({ gms, call }: DemoEnvironment): AsyncGenerator<MemoryStep> {
  gms.ingest(CATALOG);
  const saved = await pMap(MEMORIES, (memory) => call("record", memory), { concurrency: 1 });
  const read = (): ShownDocument[] => saved.map(({ urn }) => shownDocument(gms, urn));
  const before = await until("the memories to be published", read, (all) => all.every(({ status }) => status));
  // Vigil rechecks each new memory once. Waiting for that shows that the verdicts below come from events alone.
  await until(
    "the recheck of the new memories",
    () => call("status", {}),
    ({ queues }) => queues.every((queue) => queue.handler !== "recheck-memories" || queue.waiting + queue.active === 0),
  );
  yield { kind: "recorded", memories: before.map((shown, n) => ({ ...shown, dependsOn: saved[n]?.dependsOn ?? [] })) };

  gms.ingest(CHANGES.map(([, entry]) => entry));
  const after = await until(
    "the three changes to reach their memories",
    read,
    (all) => all.filter((shown, n) => !isEqual(shown, before[n])).length >= CHANGES.length,
  );
  const question = "how do I total tips?";
  yield {
    kind: "changed",
    changes: CHANGES.map(([description]) => description),
    memories: before.map((shown, n) => ({ before: shown, after: after[n] as ShownDocument })),
    question,
    recalled: await call("recall", { q: question }),
  };
}
