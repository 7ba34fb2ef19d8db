// Everything that reaches past kafkajs's public interface. package.json pins the exact version that this relies on.
import { createRequire } from "node:module";
import type { Broker, Cluster } from "kafkajs";

const require = createRequire(import.meta.url);

interface RequestQueue {
  pending: unknown[];
  inflight: Map<number, { sentAt: number; requestTimeout: number; timeoutRequest(): void }>;
  requestTimeoutIntervalId: NodeJS.Timeout;
  isConnected(): boolean;
  destroy(): void;
  scheduleCheckPendingRequests(): void;
  scheduleRequestTimeoutCheck(): void;
}

interface Decoder {
  readInt16(): number;
  readInt32(): number;
  readInt64(): { toString(): string };
  readString(): string;
  readBytes(): Buffer | null;
  readArray<Item>(read: () => Item): Item[];
  forward(bytes: number): void;
}

interface Protocol {
  request: { apiVersion: number };
  response: object;
}

interface BrokerInternals {
  leaveGroup(member: { groupId: string; memberId: string }): Promise<unknown>;
  lookupRequest(...api: unknown[]): (parameters: unknown) => Protocol;
}

export interface FetchedPartition {
  partition: number;
  /** The end of what a consumer may read: the first offset of any open transaction. */
  end: number;
  aborted: { producerId: string; firstOffset: number }[];
  /** Record batches as the broker stores them. The last may be cut short. */
  bytes: Buffer;
}

const TIMEOUT_CHECK_MS = 5000;

const Decoder: new (buffer: Buffer) => Decoder = require("kafkajs/src/protocol/decoder");
const requestQueue: RequestQueue = require("kafkajs/src/network/requestQueue").prototype;

// With nothing pending, kafkajs re-arms this timer for ever with a negative delay: a thousand wake-ups a second for
// each connection, and a TimeoutNegativeWarning on newer Node.
const scheduleCheck = requestQueue.scheduleCheckPendingRequests;
requestQueue.scheduleCheckPendingRequests = function (this: RequestQueue): void {
  if (this.pending.length > 0) scheduleCheck.call(this);
};

// kafkajs looks for timed-out requests ten times a second on each connection, which is most of an idle daemon's CPU.
requestQueue.scheduleRequestTimeoutCheck = function (this: RequestQueue): void {
  this.destroy();
  this.requestTimeoutIntervalId = setInterval(() => {
    for (const request of this.inflight.values()) {
      if (Date.now() - request.sentAt > request.requestTimeout) request.timeoutRequest();
    }
    if (!this.isConnected()) this.destroy();
  }, TIMEOUT_CHECK_MS).unref();
};

export async function leaveGroup(cluster: Cluster, groupId: string, memberId: string): Promise<void> {
  const coordinator = await cluster.findGroupCoordinator({ groupId });
  await (coordinator as unknown as BrokerInternals).leaveGroup({ groupId, memberId });
}

/** Versions 4 to 11 of the Fetch response, in the shape that kafkajs checks for errors. */
function decodeFetch(payload: Buffer, version: number): object {
  const decoder = new Decoder(payload);
  const long = (): string => decoder.readInt64().toString();
  const clientSideThrottleTime = decoder.readInt32();
  if (version >= 7) decoder.forward(6); // the session's error and id
  const readPartition = (): FetchedPartition & { errorCode: number } => {
    const [partition, errorCode] = [decoder.readInt32(), decoder.readInt16()];
    decoder.forward(8); // the high watermark
    const end = Number(long());
    if (version >= 5) decoder.forward(8); // the log's start
    const aborted = decoder.readArray(() => ({ producerId: long(), firstOffset: Number(long()) }));
    if (version >= 11) decoder.forward(4); // the preferred replica
    return { partition, errorCode, end, aborted, bytes: decoder.readBytes() ?? Buffer.alloc(0) };
  };
  const responses = decoder.readArray(() => ({
    topicName: decoder.readString(),
    partitions: decoder.readArray(readPartition),
  }));
  return { responses, ...(version >= 8 && { clientSideThrottleTime }) };
}

/** `broker.fetch` without kafkajs's record decoder, which is slow and inflates a whole response at once. */
export async function fetchUndecoded(
  broker: Broker,
  request: Parameters<Broker["fetch"]>[0],
): Promise<FetchedPartition[]> {
  const lookupRequest: BrokerInternals["lookupRequest"] =
    (...api) =>
    (parameters) => {
      const protocol = (broker as unknown as BrokerInternals).lookupRequest(...api)(parameters);
      const decode = (payload: Buffer): object => decodeFetch(payload, protocol.request.apiVersion);
      return { ...protocol, response: { ...protocol.response, decode } };
    };
  const undecoded: Broker = Object.assign(Object.create(broker), { lookupRequest });
  const { responses }: { responses: { partitions: FetchedPartition[] }[] } = await undecoded.fetch(request);
  return responses.flatMap(({ partitions }) => partitions);
}
