import avro from "avsc";
import { CURRENT_SCHEMA_ID, changeLogSchema } from "../../src/sandbox/gms/avro.ts";
import { VERSIONED_TOPIC } from "../../src/sandbox/gms/topic.ts";

export const VIGIL_ACTOR = "urn:li:corpuser:vigil";
export const CHANGE_LOG = avro.Type.forSchema(changeLogSchema(CURRENT_SCHEMA_ID));

const parsed = (aspect) => (aspect ? JSON.parse(aspect.value.toString()) : undefined);

/** Reads GMS's own change log. Each call catches up, and returns every write so far, oldest first. */
export function followHistory(gms, topic = VERSIONED_TOPIC) {
  const writes = [];
  const poll = async (query) =>
    (await fetch(`${gms.url}/openapi/v1/events/poll?${new URLSearchParams({ topic, ...query })}`)).json();
  let position = { lookbackWindowDays: 1 };
  async function catchUp() {
    // A poll waits until it has its limit, so first ask how much there is.
    const [length] = Object.values(JSON.parse(atob((await poll({ limit: 0 })).offsetId)));
    while (writes.length < length) {
      const limit = Math.min(length - writes.length, 500);
      const { offsetId, events } = await poll({ ...position, limit, pollTimeoutSeconds: 5 });
      position = { offsetId };
      for (const record of events.map(({ value }) => CHANGE_LOG.fromString(value))) {
        const { entityUrn: urn, aspectName: aspect, created } = record;
        const values = { value: parsed(record.aspect), previous: parsed(record.previousAspectValue) };
        writes.push({ urn, aspect, ...values, actor: created.actor, time: created.time, record });
      }
    }
    return writes;
  }
  let reading = Promise.resolve(writes);
  return () => (reading = reading.then(catchUp, catchUp));
}
