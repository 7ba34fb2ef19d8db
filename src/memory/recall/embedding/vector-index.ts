import pLimit from "p-limit";
import type { Sql } from "../../../ledger/ledger.ts";
import type { Embedder } from "./embedder.ts";
import type { Embedding, WordVector } from "./model.ts";
import { Signatures } from "./signatures.ts";
import { loadVectors, signaturesAfter } from "./vector-store.ts";
import { combine, cosineFrom, meanOf } from "./vectors.ts";

const PAGE = 5000;
/** How many vectors the first pass chooses to be read and compared exactly. */
const SHORTLIST = 150;

const CENTRE_SAMPLE = 256;
/** The centre is worked out again when this share of the vectors has changed. */
const CENTRE_DRIFT = 0.02;
/** Short of 1, so that memories which are all on one subject still match a question on it. */
const CENTRE_WEIGHT = 0.7;
/** The mean of a handful of memories is mostly their own meaning, so it is shrunk as if by this many neutral ones. */
const CENTRE_PRIOR = 5;

/** Where a question lies among the memories. */
export interface Neighbourhood {
  model: string;
  /** The question's words, if the model gives them vectors. */
  words: WordVector[];
  /** The ids of the vectors that are likely to be closest. */
  nearest: number[];
  similarityTo(vector: Uint8Array): number;
  /** Tells the index which of `nearest` the ledger still has. It drops the others. */
  keepOnly(ids: Set<number | null>): void;
}

/**
 * What one replica keeps in memory of one model's vectors. Similarity is measured from the memories' own centre: an
 * airline's memories are all about flights, and that must not make each of them an answer to any question on flights.
 */
export class VectorIndex {
  readonly #signatures = new Signatures();
  readonly #oneAtATime = pLimit(1);
  readonly #neutral: Float32Array;
  readonly model: string;
  #centre: Float32Array;
  #lastId = 0;
  #changes = 0;

  constructor({ id, neutral }: Pick<Embedder, "id" | "neutral">) {
    this.model = id;
    this.#neutral = neutral;
    this.#centre = neutral;
  }

  /** Reads what any replica has saved since the last call. */
  refresh(sql: Sql): Promise<void> {
    return this.#oneAtATime(async () => {
      for (let count = PAGE; count === PAGE; ) {
        const page = await signaturesAfter(sql, this.model, this.#lastId, PAGE);
        for (const { id, signature } of page) this.#signatures.add(id, signature);
        this.#lastId = page.at(-1)?.id ?? this.#lastId;
        count = page.length;
        this.#changes += count;
      }
      if (this.#changes <= this.#signatures.size * CENTRE_DRIFT) return;
      const sample = await loadVectors(sql, this.#signatures.sample(CENTRE_SAMPLE));
      const weight = (CENTRE_WEIGHT * sample.length) / (sample.length + CENTRE_PRIOR);
      this.#centre = sample.length > 0 ? combine([weight, meanOf(sample)], [1 - weight, this.#neutral]) : this.#neutral;
      this.#changes = 0;
    });
  }

  locate({ vector: question, words = [] }: Embedding, among?: Set<number>): Neighbourhood {
    const nearest = this.#signatures.nearest(combine([1, question], [-1, this.#centre]), SHORTLIST, among);
    return {
      model: this.model,
      words,
      nearest,
      similarityTo: cosineFrom(this.#centre, question),
      keepOnly: (ids) => {
        const gone = new Set(nearest.filter((id) => !ids.has(id)));
        if (gone.size > 0) this.#signatures.remove(gone);
        this.#changes += gone.size;
      },
    };
  }
}
