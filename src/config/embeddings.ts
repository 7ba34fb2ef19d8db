import { z } from "zod";
import { httpUrlWithoutLogin, interval } from "./values.ts";

export const DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2";

export const embeddings = z
  .strictObject({
    provider: z
      .enum(["local", "openai", "off"])
      .default("local")
      .describe(
        "`local` runs a model on this machine, `openai` calls a compatible endpoint, and `off` recalls by words alone.",
      ),
    model: z
      .string()
      .min(1)
      .optional()
      .describe(
        `The endpoint's model. For \`local\`, a Hugging Face repository, as owner/name or owner/name@revision, by default \`${DEFAULT_MODEL}\`.`,
      ),
    folder: z.string().optional().describe("A folder that holds the local model, so that nothing is downloaded."),
    file: z
      .string()
      .default("onnx/model_quantized.onnx")
      .describe("The path of the local model's weights, inside its repository or folder."),
    pooling: z
      .enum(["mean", "cls"])
      .default("mean")
      .describe("How the local model's token vectors are pooled. Its model card says which to use."),
    hub_url: httpUrlWithoutLogin("remove the password from the address")
      .default("https://huggingface.co")
      .describe("Hugging Face, or a mirror of it."),
    cache_dir: z.string().optional().describe("Where downloaded models are kept, by default `~/.cache/vigil/models`."),
    url: httpUrlWithoutLogin("remove the password from the address and set embeddings.api_key")
      .optional()
      .describe(
        "The endpoint's base address, such as `http://localhost:11434/v1`. Vigil sends it the text of memories and questions.",
      ),
    api_key: z
      .string()
      .trim()
      .regex(/^[!-~]*$/, "use the key as it was issued")
      .optional()
      .describe("The endpoint's bearer token."),
    question_prefix: z.string().default("").describe("Text to put before each question, if the model needs it."),
    memory_prefix: z.string().default("").describe("Text to put before each memory, if the model needs it."),
    timeout: interval
      .prefault("2s")
      .describe("How long recall waits for embeddings before it falls back to matching words."),
  })
  .superRefine(({ provider, url, model, folder }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (provider === "openai" && !url) refuse("url", "give the endpoint's address");
    if (provider === "openai" && !model) refuse("model", "name the endpoint's model");
    if (provider !== "local") return;
    if (url) refuse("provider", "use openai to send memories to embeddings.url, or remove that key");
    else if (model && folder) refuse("folder", "give a model to download or a folder, not both");
    else if (model && !/^\w[\w.-]*\/\w[\w.-]*(@\w[\w.-]*)?$/.test(model))
      refuse("model", "use owner/name or owner/name@revision, or set embeddings.folder");
  });

export type EmbeddingSettings = z.output<typeof embeddings>;
