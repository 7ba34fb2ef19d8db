import { BUILT_IN_HANDLERS } from "../../handlers/index.ts";
import { column, entry, schema, shown, table } from "../support/catalog.ts";
import { idleVigil } from "../support/context.ts";

export const [ORDERS, REFUNDS] = [table("shop.orders"), table("shop.refunds")];
export const TAX = column(ORDERS, "tax");
export const SHOP = [
  entry(ORDERS, "schemaMetadata", schema({ id: "INT", tax: "INT" })),
  entry(REFUNDS, "schemaMetadata", schema({ id: "INT" })),
];

const NOTIFICATIONS = { webhook: { url: "http://127.0.0.1:9", secret: `whsec_${"A".repeat(44)}` } };
const HANDLERS = BUILT_IN_HANDLERS.filter(({ name }) => name !== "send-notifications");
const { signal } = new AbortController();

/** Runs the work in the ledger until only later guard runs and diagnoses are left. No notice is sent. */
export async function drain(context) {
  for (let round = 0; round < 20; round++) {
    let idle = true;
    for (const handler of HANDLERS) {
      const due = await context.ledger.query(
        "delete from due_work where handler = $1 and (due_at <= now() or handler not in ('run-guards', 'diagnose', 'expire-memories')) returning key",
        [handler.name],
      );
      const keys = due.map(({ key }) => key);
      if (keys.length > 0) await handler.run(keys, { ...context, signal });
      idle &&= keys.length === 0;
    }
    if (idle) return;
  }
  throw new Error("the work never ends");
}

export async function sweep({ context, gms }) {
  await gms.settle();
  for (const name of ["sweep", "sweep-cases"]) await context.work.mark(context.ledger, name, ["tick"]);
  await drain(context);
}

export const catchUp = ({ outbox, incidents }) => outbox.records.catchUp(signal).then(() => incidents.catchUp(signal));

/** Vigil with no daemon on a small catalog, and shorthand for its memories. */
export async function shop(postgres, { settings, ...options } = {}) {
  const sandbox = { proposals: SHOP };
  const vigil = await idleVigil(postgres, {
    sandbox,
    settings: { notifications: NOTIFICATIONS, ...settings },
    ...options,
  });
  const { memories, context, gms, ledger } = vigil;
  return {
    ...vigil,
    drain: () => drain(context),
    sweep: () => sweep(vigil),
    record: async (text, dependency = TAX, more = {}) =>
      (await memories.record({ title: "A lesson", text, dependsOn: [dependency], ...more })).urn,
    recall: (q) => memories.recall({ q, limit: 10 }),
    served: async (q) => (await memories.recall({ q, limit: 10 })).memories.map(({ text }) => text).sort(),
    shown: (urn) => shown(gms, urn),
    notices: () => ledger.query("select event from notices"),
    async change(urn, aspect, value) {
      gms.ingest([entry(urn, aspect, value)]);
      await (urn.includes(":document:") ? memories.followDocuments([urn]) : memories.revalidateWatchers([urn]));
      await drain(context);
    },
    /** Every stored version of every aspect that Vigil writes a claim to. */
    async everything() {
      const aspects = { document: "documentInfo", platformResource: "platformResourceInfo" };
      const versions = [];
      for (const [type, aspect] of Object.entries(aspects))
        for (const urn of gms.urns(type))
          for (const row of [0, 1, 2, 3]) versions.push(await vigil.datahub.readVersion(urn, aspect, row));
      return JSON.stringify(versions);
    },
  };
}
