import { readFileSync } from "node:fs";
import { Tokenizer } from "@huggingface/tokenizers";
import { InferenceSession, Tensor } from "onnxruntime-node";
import { messageOf } from "../../../base/errors.ts";
import type { Embedding, WordVector } from "./model.ts";
import { combine } from "./vectors.ts";

// The process that runs a local model. Inference is synchronous native code: here it cannot hold up the daemon's event
// loop, and a crash or a shortage of memory in it cannot end the daemon. It ends when its parent does.

/** Sentence models are trained on short texts, and a question may have to wait for the text before it. */
const MAX_TOKENS = 256;

export interface Load {
  weights: string;
  tokenizer: string;
  tokenizerConfig: string;
  pooling: "mean" | "cls";
  /** Whether to give each word's vector too. The model must have a WordPiece tokenizer. */
  withWords: boolean;
}

/** The first message is a `Load`, and each later one is a text. Each is answered before the next is sent. */
export type Reply = { latinOnly: boolean } | Embedding | { error: string };

const readJson = (path: string): Record<string, unknown> => JSON.parse(readFileSync(path, "utf8"));

/** WordPiece starts a token with ## when it continues a word. The first and last tokens only mark the text's ends. */
function wordVectors(tokens: string[], states: Float32Array, size: number): WordVector[] {
  const words: WordVector[] = [];
  for (let at = 1; at < states.length / size - 1; at++) {
    const [token, vector] = [tokens[at] as string, states.slice(at * size, (at + 1) * size)];
    const start = token.startsWith("##") ? words.pop() : undefined;
    words.push(
      start
        ? { spelling: start.spelling + token.slice(2), vector: combine([1, start.vector], [1, vector]) }
        : { spelling: token, vector },
    );
  }
  return words.filter(({ spelling }) => spelling !== "[UNK]");
}

async function load(files: Load): Promise<{ latinOnly: boolean; embed(text: string): Promise<Embedding> }> {
  const config = readJson(files.tokenizerConfig);
  const tokenizer = new Tokenizer(readJson(files.tokenizer), config);
  const session = await InferenceSession.create(files.weights, { intraOpNumThreads: 1, logSeverityLevel: 3 });
  const most = Math.min(MAX_TOKENS, Number(config.model_max_length) || MAX_TOKENS);
  // An English vocabulary has no pieces longer than a letter or two for the commonest words of other scripts.
  const isSpeltOut = (word: string): boolean => tokenizer.tokenize(word).length >= word.length - 1;
  return {
    latinOnly: isSpeltOut("данные") && tokenizer.tokenize("数据").includes(String(config.unk_token)),
    async embed(text) {
      const { ids: all, tokens }: { ids: number[]; tokens: string[] } = tokenizer.encode(text);
      // The last token ends the text, so it stays.
      const ids = all.length > most ? [...all.slice(0, most - 1), ...all.slice(-1)] : all;
      const inputs: Record<string, number[]> = { input_ids: ids, attention_mask: ids.map(() => 1) };
      const feeds = session.inputNames.map((name) => [
        name,
        new Tensor("int64", BigInt64Array.from(inputs[name] ?? ids.map(() => 0), BigInt), [1, ids.length]),
      ]);
      const outputs = await session.run(Object.fromEntries(feeds));
      const output = outputs.sentence_embedding ?? (outputs[session.outputNames[0] as string] as Tensor);
      const [states, size] = [output.data as Float32Array, output.dims.at(-1) as number];
      const pooled = states.slice(0, size);
      if (files.pooling === "mean")
        for (let at = size; at < states.length; at++) (pooled[at % size] as number) += states[at] as number;
      return { vector: pooled, words: files.withWords ? wordVectors(tokens, states, size) : undefined };
    },
  };
}

let model: Awaited<ReturnType<typeof load>> | undefined;

async function answer(message: Load | string): Promise<Reply> {
  if (model) return model.embed(message as string);
  model = await load(message as Load);
  return { latinOnly: model.latinOnly };
}

process.on("message", async (message: Load | string) => {
  process.send?.(await answer(message).catch((error: unknown) => ({ error: messageOf(error) })));
});
