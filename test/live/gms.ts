import { groupBy } from "es-toolkit";
import { startSandbox } from "../../src/sandbox/server.ts";
import { shown } from "../support/catalog.ts";

/** An entry as DataHub's file sink writes it. */
interface Entry {
  entityUrn: string;
  aspectName: string;
  aspect: { json: unknown };
}

/** A GMS that is reached over HTTP alone, and without Vigil's client, so that it can be a real one. */
export interface RemoteGms {
  /** The settings that point Vigil at it. */
  settings: object;
  write(...entries: Entry[]): Promise<void>;
  /** The latest aspects by name, or undefined if the entity does not exist. */
  entity(urn: string): Promise<Record<string, object> | undefined>;
  shown(memoryUrn: string): Promise<ReturnType<typeof shown>>;
  /** The text of each memory's record that the search index lists. */
  indexedRecords(): Promise<string[]>;
  delete(urn: string): Promise<void>;
  /** Hard-deletes every entity that `write` wrote to. */
  close(): Promise<void>;
}

/** The GMS that `VIGIL_TEST_GMS` names, or else a sandbox. */
export async function openGms(): Promise<RemoteGms> {
  const { VIGIL_TEST_GMS: named, VIGIL_TEST_GMS_TOKEN: token, VIGIL_TEST_GMS_KAFKA: brokers } = process.env;
  const sandbox = named ? undefined : await startSandbox({ mode: "1.8" });
  const server = (sandbox?.url ?? String(named)).replace(/\/+$/, "");
  const written = new Set<string>();
  const typeOf = (urn: string): string => urn.split(":")[2];
  const pathOf = (urn: string): string => `${typeOf(urn)}/${encodeURIComponent(urn)}`;

  async function send(method: string, path: string, body?: unknown): Promise<string | undefined> {
    const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
    const answer = await fetch(`${server}/openapi/v3/entity/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await answer.text();
    if (method === "GET" && answer.status === 404) return undefined;
    if (!answer.ok) throw new Error(`${method} ${path} got ${answer.status}: ${text.slice(0, 500)}`);
    return text;
  }

  const gms: RemoteGms = {
    settings: { datahub: { server, token }, ...(named && brokers && { kafka: { brokers } }) },
    async write(...entries) {
      for (const [urn, own] of Object.entries(groupBy(entries, ({ entityUrn }) => entityUrn))) {
        written.add(urn);
        const aspects = own.map(({ aspectName, aspect }) => [aspectName, { value: aspect.json }]);
        await send("POST", `${typeOf(urn)}?async=false`, [{ urn, ...Object.fromEntries(aspects) }]);
      }
    },
    async entity(urn) {
      const text = await send("GET", pathOf(urn));
      const aspects = Object.entries(JSON.parse(text ?? "{}")).filter(([name]) => name !== "urn");
      return aspects.length > 0 ? Object.fromEntries(aspects.map(([name, { value }]) => [name, value])) : undefined;
    },
    async shown(urn) {
      const entity = await gms.entity(urn);
      return shown({ entity: () => entity }, urn);
    },
    async indexedRecords() {
      const found: string[] = [];
      let scrollId: string | undefined;
      do {
        const query = {
          query: 'resourceType:"vigil_memory"',
          aspects: "platformResourceInfo",
          count: "500",
          skipCache: "true",
          ...(scrollId && { scrollId }),
        };
        const page = JSON.parse(String(await send("GET", `platformResource?${new URLSearchParams(query)}`)));
        found.push(...page.entities.map((entity: object) => JSON.stringify(entity)));
        scrollId = page.scrollId;
      } while (scrollId);
      return found;
    },
    delete: async (urn) => void (await send("DELETE", pathOf(urn))),
    async close() {
      for (const urn of written) await gms.delete(urn);
      await sandbox?.close();
    },
  };
  return gms;
}
