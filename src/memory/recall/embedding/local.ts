import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { extname, join } from "node:path";
import pLimit from "p-limit";
import pTimeout from "p-timeout";
import { InputError, UnavailableError } from "../../../base/errors.ts";
import { DEFAULT_MODEL } from "../../../config/embeddings.ts";
import { resolvePath } from "../../../config/files.ts";
import type { Config } from "../../../config/schema.ts";
import { cachedModel, checksumOf, isDefaultModel } from "./download.ts";
import type { Load, Reply } from "./inference.ts";
import type { Embedding, Model } from "./model.ts";

const INFERENCE = new URL(`inference${extname(import.meta.url)}`, import.meta.url);

interface Inference {
  ask<Answer>(message: Load | string, signal: AbortSignal): Promise<Answer>;
  stop(): Promise<void>;
}

function startInference(): Inference {
  const child = fork(INFERENCE, { serialization: "advanced", stdio: ["ignore", "ignore", "pipe", "ipc"] });
  let complaint = "";
  child.stderr?.on("data", (text: Buffer) => {
    complaint ||= /^\w*Error.*/m.exec(String(text))?.[0] ?? "";
  });
  let pending: ((reply: Reply) => void) | undefined;
  let ending: Reply | undefined;
  const end = (cause: unknown): void => {
    ending ??= { error: `its process ended: ${cause}` };
    pending?.(ending);
  };
  child.on("message", (reply: Reply) => pending?.(reply)).on("error", end);
  const closed = once(child, "close").then(([code, signal]) => end(complaint || signal || `exit code ${code}`), end);
  const oneAtATime = pLimit(1);
  const exchange = (message: Load | string): Promise<Reply> =>
    new Promise((resolve) => {
      if (ending) return resolve(ending);
      pending = resolve;
      child.send(message);
    });
  return {
    async ask<Answer>(message: Load | string, signal: AbortSignal) {
      const answered = oneAtATime(() => exchange(message));
      const reply = await pTimeout(answered, { milliseconds: Number.POSITIVE_INFINITY, signal });
      if ("error" in reply) throw new UnavailableError(reply.error);
      return reply as Answer;
    },
    stop() {
      child.kill("SIGKILL");
      return closed;
    },
  };
}

/** Runs an ONNX sentence model from a folder, or from the cache, downloading it first if it is not there. */
export async function openLocalModel(config: Config, signal: AbortSignal): Promise<Model> {
  const { model = DEFAULT_MODEL, folder: given, file, pooling } = config.embeddings;
  const files = [file, "tokenizer.json", "tokenizer_config.json"];
  const folder = given ? resolvePath(given, config.base_dir) : await cachedModel(config, model, files, signal);
  const paths = files.map((name) => join(folder, name)) as [string, string, string];
  const missing = paths.find((path) => !existsSync(path));
  if (missing) throw new InputError(`${missing} does not exist`);
  const checksums = await Promise.all(paths.map(checksumOf));
  const [weights, tokenizer, tokenizerConfig] = paths;
  const inference = startInference();
  const { latinOnly } = await inference
    .ask<{ latinOnly: boolean }>(
      { weights, tokenizer, tokenizerConfig, pooling, withWords: isDefaultModel(checksums) },
      signal,
    )
    .catch(async (error: Error) => {
      await inference.stop();
      throw new UnavailableError(`the model in ${folder} did not load: ${error.message}`);
    });
  return {
    identity: { checksums, pooling },
    description: given ? `the model in ${folder}` : `${model}, in ${folder}`,
    latinOnly,
    // One text at a time, so that a question waits for one at most. A quantised model's vectors also vary with the batch.
    async embed(texts, signal) {
      const embeddings: Embedding[] = [];
      for (const text of texts) embeddings.push(await inference.ask<Embedding>(text, signal));
      return embeddings;
    },
    close: inference.stop,
  };
}
