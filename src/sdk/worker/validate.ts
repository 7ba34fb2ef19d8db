import { omitBy } from "es-toolkit";
import { z } from "zod";
import { InputError } from "../../base/errors.ts";
import type { Config } from "../../config/schema.ts";
import { validate } from "../../events/input.ts";
import { type Handler, intervalOf } from "../../jobs/handler.ts";
import type { Context } from "../context.ts";

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const TRIGGERS = "give exactly one of change: {}, metric: true, schedule: <milliseconds> or request: true";

function between(min: number, max: number): z.ZodNumber {
  const error = `use a whole number from ${min} to ${max}`;
  return z.int({ error, abort: true }).min(min, error).max(max, error);
}

const callable = z.custom((value) => typeof value === "function", "use a function");
const names = z.array(z.string(), "use a list of names").min(1, "leave it out to match all").optional();
const period = between(100, LONGEST_TIMER_MS);

const handlerSchema = z.strictObject({
  name: z
    .string("use text")
    .regex(/^[a-z][a-z0-9-]{0,62}$/, "use up to 63 lower-case letters, digits and dashes, starting with a letter"),
  on: z
    .strictObject({
      change: z.strictObject({ aspects: names, entityTypes: names }).optional(),
      metric: z.literal(true).optional(),
      schedule: z.custom((value) => value !== undefined).optional(),
      request: z.literal(true).optional(),
    })
    .refine((on) => Object.keys(on).length === 1 && Object.values(on)[0] !== undefined, TRIGGERS),
  keys: callable.optional(),
  run: callable,
  batch: between(1, 10_000).optional(),
  concurrency: between(1, 100).optional(),
  attempts: between(1, 100).optional(),
  timeoutMs: between(1, LONGEST_TIMER_MS).optional(),
});

/** Checks what a module exported, since nothing has checked its types. A schedule comes back as a number. */
export function validateHandler(exported: unknown, config: Config): Handler<Context> {
  if (typeof exported !== "object" || exported === null) {
    throw new InputError(
      "write export default defineHandler({ … }), or start the file's name with _ if it is no handler",
    );
  }
  const handler = omitBy(
    validate(handlerSchema, exported),
    (value) => value === undefined,
  ) as unknown as Handler<Context>;
  if (!("schedule" in handler.on)) return handler;
  const { on } = validate(z.object({ on: z.object({ schedule: period }) }), {
    on: { schedule: typeof handler.on.schedule === "function" ? intervalOf(handler, config) : handler.on.schedule },
  });
  return { ...handler, on };
}
