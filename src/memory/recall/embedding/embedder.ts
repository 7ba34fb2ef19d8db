import { uniq } from "es-toolkit";
import { digest } from "../../../base/digest.ts";
import { UnavailableError } from "../../../base/errors.ts";
import type { EmbeddingSettings } from "../../../config/embeddings.ts";
import type { Config } from "../../../config/schema.ts";
import { nameOf, parseColumnUrn } from "../../../datahub/urn.ts";
import type { Memory } from "../../model.ts";
import { asProse, wordsOf } from "../words.ts";
import { openEndpoint } from "./endpoint.ts";
import type { Embedding, Model } from "./model.ts";
import { combine, meanOf, normalise } from "./vectors.ts";

/** Raise it when what is embedded, or how it is stored, changes. Every memory is then embedded again. */
const RECIPE = 3;
const MAX_CHARACTERS = 1500;
const NAMES_EMBEDDED = 4;
/** How many of the first words of a text, other than stop words, keep a vector of their own. */
const WORDS_KEPT = { question: 24, memory: 64 };
/** A title says what a memory is about, so it is embedded on its own too. */
const TITLE_WEIGHT = 0.4;
const PROBE_TIMEOUT_MS = 30_000;

/** Texts with nothing in common. Their mean is what a model makes of any text, which for some models is most of it. */
const UNRELATED =
  `The river froze early.|Bake it for an hour.|She plays the cello.|Owls hunt at night.|The verdict was appealed.
|Paint the fence green.|Saturn has many moons.|He scored in extra time.|Verbs agree with their subjects.|Granite is an igneous rock.
|The poem does not rhyme.|Tighten the left bolt.|Rome was not built quickly.|Tulips come from bulbs.|Knights move in an L.
|The tide is coming in.|Copper conducts heat.|Thank you for the letter.|Wool shrinks when washed.|The film has no ending.
|A triangle has three sides.|Bees guard their hive.|Monks copied the books.|Breathe out slowly.`.split(/\s*\|/);

/** A table's database and schema are the same for most memories, and would only dilute them. */
function shortNameOf(urn: string): string {
  return nameOf(urn)
    .split(".")
    .slice(parseColumnUrn(urn) ? -2 : -1)
    .join(" ");
}

function isMostlyLatin(text: string): boolean {
  const count = (letters: RegExp): number => text.match(letters)?.length ?? 0;
  // A character of Chinese, Japanese or Korean says as much as a few letters do.
  return count(/\p{sc=Latin}/gu) >= 3 * count(/(?!\p{sc=Latin})\p{L}/gu);
}

/** Embeds questions and memories with one model. Its vectors have length 1. */
export class Embedder {
  readonly #model: Model;
  readonly #settings: EmbeddingSettings;
  /** Vectors can be compared only if they were made under the same id. */
  readonly id: string;
  /** The mean vector of unrelated texts. */
  readonly neutral: Float32Array;
  readonly description: string;

  private constructor(model: Model, settings: EmbeddingSettings, neutral: Float32Array) {
    this.#model = model;
    this.#settings = settings;
    this.neutral = neutral;
    this.id = digest([RECIPE, model.identity, settings.memory_prefix, neutral.length]);
    this.description = `${model.description}, ${neutral.length} dimensions`;
  }

  /** Resolves once the configured model has shown that it works. */
  static async open(config: Config, signal: AbortSignal): Promise<Embedder> {
    const settings = config.embeddings;
    const model =
      settings.provider === "openai"
        ? openEndpoint(config)
        : await (await import("./local.ts")).openLocalModel(config, signal);
    try {
      const texts = UNRELATED.map((text) => settings.memory_prefix + text);
      const embeddings = await model.embed(texts, AbortSignal.any([signal, AbortSignal.timeout(PROBE_TIMEOUT_MS)]));
      return new Embedder(model, settings, meanOf(embeddings.map(({ vector }) => normalise(vector))));
    } catch (error) {
      await model.close();
      throw error;
    }
  }

  async #embed(prefix: string, texts: string[], wordsKept: number, signal: AbortSignal): Promise<Embedding[]> {
    const prepared = texts.map((text) => prefix + asProse(text.slice(0, MAX_CHARACTERS)).replace(/\p{Cs}/gu, ""));
    const embeddings = await this.#model.embed(prepared, signal);
    if (embeddings.some(({ vector }) => vector.length !== this.neutral.length))
      throw new UnavailableError("the model's vectors have changed their size");
    return embeddings.map(({ vector, words }) => ({
      vector: normalise(vector),
      words: words
        ?.filter(({ spelling }) => wordsOf(spelling).length > 0)
        .slice(0, wordsKept)
        .map((word) => ({ ...word, vector: normalise(word.vector) })),
    }));
  }

  canRead(text: string): boolean {
    return !this.#model.latinOnly || isMostlyLatin(text);
  }

  async embedQuestion(question: string, signal: AbortSignal): Promise<Embedding> {
    return (await this.#embed(this.#settings.question_prefix, [question], WORDS_KEPT.question, signal))[0] as Embedding;
  }

  async embedMemories(
    memories: Pick<Memory, "title" | "text" | "dependsOn">[],
    signal: AbortSignal,
  ): Promise<Embedding[]> {
    const texts = memories.flatMap(({ title, text, dependsOn }) => {
      const names = uniq(dependsOn.map(shortNameOf)).slice(0, NAMES_EMBEDDED).join(", ");
      return [`${names}: ${title}. ${text}`, title.trim() || names];
    });
    const embeddings = await this.#embed(this.#settings.memory_prefix, texts, WORDS_KEPT.memory, signal);
    return memories.map((_, at) => {
      const [whole, title] = embeddings.slice(2 * at) as [Embedding, Embedding];
      return { vector: normalise(combine([1, whole.vector], [TITLE_WEIGHT, title.vector])), words: whole.words };
    });
  }

  close(): Promise<void> {
    return this.#model.close();
  }
}
