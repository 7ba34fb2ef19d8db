import { z } from "zod";
import { messageOf, UnavailableError } from "../base/errors.ts";
import { openOpenAiEndpoint } from "../base/openai-endpoint.ts";
import type { ExplanationSettings } from "../config/explanations.ts";
import type { Config } from "../config/schema.ts";
import { type Completion, judgeAnswer } from "./answer.ts";
import type { Evidence } from "./evidence.ts";
import { type Explanation, unwritten } from "./explanation.ts";
import { messagesFor } from "./prompt.ts";

/** Far more than an explanation needs, because a reasoning model's thoughts count too. */
const MAX_TOKENS = 2000;

const answerSchema = z.object({
  choices: z.array(
    z.object({ message: z.object({ content: z.string().nullish() }), finish_reason: z.string().nullish() }),
  ),
});

async function complete(
  settings: ExplanationSettings,
  proxy: Config["proxy"],
  evidence: Evidence,
  signal: AbortSignal | undefined,
): Promise<Completion> {
  const endpoint = openOpenAiEndpoint("/chat/completions", settings, proxy);
  const timeout = AbortSignal.timeout(Math.round(settings.timeout));
  try {
    // OpenAI's reasoning models refuse `max_tokens`, and any temperature but the default.
    const request = { model: settings.model, messages: messagesFor(evidence), max_completion_tokens: MAX_TOKENS };
    const answer = await endpoint.post(request, AbortSignal.any(signal ? [signal, timeout] : [timeout]));
    const choice = answerSchema.safeParse(answer).data?.choices[0];
    if (!choice) throw new UnavailableError(`${endpoint.address} did not answer with a chat completion`);
    const isCutShort = ["length", "content_filter"].includes(choice.finish_reason ?? "");
    return { content: choice.message.content ?? "", isCutShort };
  } catch (error) {
    if (!timeout.aborted) throw error;
    throw new UnavailableError(`${endpoint.address} did not answer within ${settings.timeout / 1000} s`);
  } finally {
    await endpoint.close();
  }
}

/** Asks the model once. A failure is an explanation whose state is `failed`, so it throws only if `signal` aborts. */
export async function askForExplanation(
  settings: ExplanationSettings,
  proxy: Config["proxy"],
  evidence: Evidence,
  signal?: AbortSignal,
): Promise<Explanation> {
  try {
    return judgeAnswer(settings.model, await complete(settings, proxy, evidence, signal), evidence);
  } catch (error) {
    signal?.throwIfAborted();
    return unwritten(settings.model, "failed", messageOf(error));
  }
}
