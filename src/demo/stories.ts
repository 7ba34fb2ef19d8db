import { type FareAct, fareStory } from "./fare-story.ts";
import { type MemoryAct, memoryStory } from "./memory-story.ts";
import type { Stage } from "./stage.ts";

export type Act = MemoryAct | FareAct;

/** Plays both stories. Nothing further happens until the caller asks for the next act. */
export async function* stories(stage: Stage): AsyncGenerator<Act> {
  yield* memoryStory(stage);
  yield* fareStory(stage);
}
