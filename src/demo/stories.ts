import { type DeployStep, deployStory } from "./deploy-story.ts";
import type { DemoEnvironment } from "./environment.ts";
import { type FareStep, fareStory } from "./fare-story.ts";
import { type MemoryStep, memoryStory } from "./memory-story.ts";

export type DemoStep = MemoryStep | FareStep | DeployStep;

/** Runs the three stories. Nothing further happens until the caller asks for the next step. */
export async function* stories(environment: DemoEnvironment): AsyncGenerator<DemoStep> {
  yield* memoryStory(environment);
  yield* fareStory(environment);
  yield* deployStory(environment);
}
