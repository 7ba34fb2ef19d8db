import { messageOf } from "../base/errors.ts";
import type { Config } from "../config/schema.ts";
import { Embedder } from "../memory/recall/embedding/embedder.ts";
import { CHECK_TIMEOUT_MS, type Check, check, skipped } from "./check.ts";

const NAME = "Embeddings";

const FIXES = {
  local:
    "allow the download, or set embeddings.folder to a copy of the model, or embeddings.cache_dir to a folder that Vigil may write to",
  openai: "check that the endpoint is up, and embeddings.url, embeddings.model and embeddings.api_key",
};

/** It downloads the model if the daemon would. Recall works without one, so a failure is only a warning. */
export function checkEmbeddings(config: Config): Check | Promise<Check> {
  const { provider } = config.embeddings;
  if (provider === "off") return skipped(NAME, "turned off, so recall works on words alone");
  return check(NAME, FIXES[provider], async () => {
    try {
      const embedder = await Embedder.open(config, AbortSignal.timeout(CHECK_TIMEOUT_MS - 5000));
      await embedder.close();
      return embedder.description;
    } catch (error) {
      return { status: "warn", detail: `recall works on words alone: ${messageOf(error)}`, fix: FIXES[provider] };
    }
  });
}
