import { isEqual } from "es-toolkit";
import pLimit from "p-limit";
import pTimeout from "p-timeout";
import { currentSignal } from "../../../base/cancellation.ts";
import { messageOf } from "../../../base/errors.ts";
import type { Services } from "../../../services.ts";
import { Embedder } from "./embedder.ts";
import { RefusedTextError } from "./model.ts";
import { type Neighbourhood, VectorIndex } from "./vector-index.ts";
import {
  countWaiting,
  discardOtherModels,
  type Embedded,
  loadWaiting,
  saveVectors,
  type Waiting,
} from "./vector-store.ts";

/** Two texts for each, and some servers take no more than 32. */
const BATCH = 16;
const BATCH_TIMEOUT_MS = 60_000;
/** Recall waits for this many new memories to be embedded. More are a backlog, which it does not wait for. */
const RECENT = 256;
/** The first questions may wait this long after a local model begins to download and load. */
const FIRST_LOAD_MS = 10_000;
/** After a failure the model is left alone for a time that doubles. */
const PAUSE_MS = { first: 2000, most: 300_000 };
/** Replicas have different models during a rolling change, and must not keep undoing each other's work. */
const OTHER_MODEL_GRACE_MS = 600_000;

interface Loaded {
  embedder: Embedder;
  index: VectorIndex;
}

/** Keeps memories embedded and finds those near a question. The model is opened on first use, and may fail at any time. */
export class SemanticSearch {
  readonly #services: Pick<Services, "config" | "ledger" | "log">;
  readonly #createdAt = performance.now();
  readonly #closing = new AbortController();
  readonly #embedding = pLimit(1);
  #loading: Promise<Loaded | undefined> | undefined;
  #loaded: Loaded | undefined;
  #index: VectorIndex | undefined;
  #firstLoadAt: number | undefined;
  #pause = { ms: 0, until: 0 };
  /** Why recall is by words alone, if it is. */
  problem: string | undefined;

  constructor(services: Pick<Services, "config" | "ledger" | "log">) {
    this.#services = services;
  }

  #fail(err: unknown): undefined {
    if (this.#closing.signal.aborted) return;
    if (!this.problem) this.#services.log.warn({ err }, "recall is by words alone until the embedding model works");
    this.problem = `recall is by words alone, because the embedding model is unavailable: ${messageOf(err)}`;
    const ms = Math.min(PAUSE_MS.most, this.#pause.ms * 2 || PAUSE_MS.first);
    this.#pause = { ms, until: performance.now() + ms };
    void this.#loaded?.embedder.close();
    [this.#loading, this.#loaded] = [undefined, undefined];
  }

  async #load(): Promise<Loaded | undefined> {
    const { config, log } = this.#services;
    if (this.#closing.signal.aborted || performance.now() < this.#pause.until) return undefined;
    this.#firstLoadAt ??= performance.now();
    this.#loading ??= Embedder.open(config, this.#closing.signal).then(
      (embedder) => {
        if (this.#index?.model !== embedder.id) this.#index = new VectorIndex(embedder);
        this.#loaded = { embedder, index: this.#index };
        this.problem = undefined;
        log.info({ model: embedder.description }, "the embedding model is ready");
        return this.#loaded;
      },
      (error: unknown) => this.#fail(error),
    );
    return this.#loading;
  }

  /** Gives nothing if the model fails, and then pauses it. A refused text is the caller's to handle. */
  async #use<Result>(loaded: Loaded, call: Promise<Result>): Promise<Result | undefined> {
    try {
      const result = await call;
      this.#pause.ms = 0;
      return result;
    } catch (error) {
      if (error instanceof RefusedTextError) throw error;
      return loaded === this.#loaded ? this.#fail(error) : undefined;
    }
  }

  async #embed(loaded: Loaded, batch: Waiting[]): Promise<Embedded[]> {
    const memories = batch.map(({ memory }) => memory);
    const without = batch.map(({ memory, claim }) => ({ urn: memory.urn, claim }));
    try {
      const call = loaded.embedder.embedMemories(memories, AbortSignal.timeout(BATCH_TIMEOUT_MS));
      return ((await this.#use(loaded, call)) ?? []).map((embedding, at) => ({
        ...(without[at] as Embedded),
        ...embedding,
      }));
    } catch (err) {
      if (batch.length === 1) {
        // An endpoint that has begun to refuse every text is at fault, and the memory must go on waiting for it.
        const probe = loaded.embedder.embedQuestion("Is it working?", AbortSignal.timeout(BATCH_TIMEOUT_MS));
        if (!(await probe.catch((error: unknown) => this.#fail(error)))) return [];
        this.#services.log.warn(
          { err, urn: memories[0]?.urn },
          "a memory was not embedded, and is found by words alone",
        );
        return without;
      }
      const embedded: Embedded[] = [];
      for (const one of batch) if (loaded === this.#loaded) embedded.push(...(await this.#embed(loaded, [one])));
      return embedded;
    }
  }

  async #embedWaiting(loaded: Loaded): Promise<void> {
    const { ledger } = this.#services;
    let previous: Waiting[] = [];
    const embedBatch = async (): Promise<boolean> => {
      const batch = loaded === this.#loaded ? await loadWaiting(ledger, BATCH) : [];
      // A batch comes back only while another transaction holds its rows.
      if (batch.length === 0 || isEqual(batch, previous)) return false;
      previous = batch;
      const embedded = await this.#embed(loaded, batch);
      if (embedded.length > 0) await saveVectors(ledger, loaded.embedder, embedded);
      return true;
    };
    while (await this.#embedding(embedBatch));
  }

  /** Embeds every memory that has no vector from this model. If the model is unavailable, a later call does. */
  async embedAll(): Promise<void> {
    const { ledger } = this.#services;
    if ((await ledger.query("select from memory_vectors limit 1")).length === 0) return;
    const signal = currentSignal.getStore();
    const loaded = await pTimeout(this.#load(), { milliseconds: Number.POSITIVE_INFINITY, signal });
    if (!loaded) return;
    const age = Math.min(OTHER_MODEL_GRACE_MS, performance.now() - this.#createdAt);
    await discardOtherModels(ledger, loaded.embedder.id, age);
    await this.#embedWaiting(loaded);
    await loaded.index.refresh(ledger);
  }

  /** Takes in what was recorded a moment ago, on any replica. A ledger that is read-only or slow does not stop a search. */
  async #catchUp(loaded: Loaded, milliseconds: number): Promise<void> {
    const { ledger, log } = this.#services;
    const waiting = await countWaiting(ledger, RECENT + 1);
    if (waiting > 0 && waiting <= RECENT)
      await pTimeout(this.#embedWaiting(loaded), { milliseconds, message: false }).catch((err: unknown) =>
        log.debug({ err }, "could not save the vectors of new memories"),
      );
    await loaded.index.refresh(ledger);
  }

  async #locate(
    question: string,
    budgetMs: number,
    among?: () => Promise<Set<number>>,
  ): Promise<Neighbourhood | undefined> {
    const startedAt = performance.now();
    const loaded = await this.#load();
    if (!loaded?.embedder.canRead(question)) return undefined;
    const signal = AbortSignal.timeout(Math.ceil(budgetMs));
    const [embedding] = await Promise.all([
      this.#use(loaded, loaded.embedder.embedQuestion(question, signal)),
      this.#catchUp(loaded, Math.max(1, 0.75 * (startedAt + budgetMs - performance.now()))),
    ]);
    return embedding && loaded.index.locate(embedding, await among?.());
  }

  /** Gives nothing if the model cannot read the question, is unavailable, or takes too long. It never rejects. */
  async locate(question: string, among?: () => Promise<Set<number>>): Promise<Neighbourhood | undefined> {
    const { config, log } = this.#services;
    // No question waits to learn whether a model that has failed is back.
    if (this.problem) return void this.#load();
    const sinceFirstLoad = performance.now() - (this.#firstLoadAt ?? performance.now());
    const loadingMs = config.embeddings.provider === "local" ? FIRST_LOAD_MS - sinceFirstLoad : 0;
    const milliseconds = Math.max(config.embeddings.timeout, loadingMs);
    return pTimeout(this.#locate(question, milliseconds, among), { milliseconds }).catch((err: unknown) => {
      log.debug({ err }, "a question was answered by words alone");
      return undefined;
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    const loaded = await this.#loading;
    this.#loaded = undefined;
    await loaded?.embedder.close();
  }
}
