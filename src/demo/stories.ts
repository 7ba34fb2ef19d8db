import type { DemoEnvironment } from "./environment.ts";
import { type FareStep, fareStory } from "./fare-story.ts";
import { type MemoryStep, memoryStory } from "./memory-story.ts";

export type DemoStep = MemoryStep | FareStep;

/** Runs both stories. Nothing further happens until the caller asks for the next step. */
export async function* stories(environment: DemoEnvironment): AsyncGenerator<DemoStep> {
  yield* memoryStory(environment);
  yield* fareStory(environment);
}
