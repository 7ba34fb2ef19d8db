import pTimeout from "p-timeout";
import type { Context } from "../daemon/context.ts";
import type { Batch, Change } from "../events/event.ts";
import { type ChangeHandler, type Handler, takesChanges, takesMetrics } from "./handler.ts";

const KEYS_TIMEOUT_MS = 5000;

/** Keys are indexed in Postgres, which limits their size and cannot store NUL. */
export function isKey(key: unknown): key is string {
  return typeof key === "string" && (key.length <= 600 || Buffer.byteLength(key) <= 2400) && !key.includes("\0");
}

/** The events of one batch that one handler takes. */
export interface Route {
  handler: Handler;
  /** The entity that each event is about, and where the event came from. */
  events: { urn: string; origin?: string }[];
  keys(context: Context): Promise<string[]>;
}

function matches({ on: { change } }: ChangeHandler, entityType: string, aspectName: string): boolean {
  // A hard delete is one event, on the key aspect, and it ends all the other aspects too.
  const aspect = !change.aspects || change.aspects.includes(aspectName) || aspectName.endsWith("Key");
  return aspect && (!change.entityTypes || change.entityTypes.includes(entityType));
}

/** Decides which handlers take which events. It has no I/O of its own. */
export class Router {
  readonly #handlers: Handler[];
  readonly #guests: ReadonlySet<Handler>;
  readonly #takers = new Map<string, Map<string, ChangeHandler[]>>();

  /** `guests` are the users' own handlers, whose `keys` get a deadline. */
  constructor(builtIn: Handler[], guests: Handler[]) {
    this.#handlers = [...builtIn, ...guests];
    this.#guests = new Set(guests);
  }

  takersOf(entityType: string, aspectName: string): ChangeHandler[] {
    let byAspect = this.#takers.get(entityType);
    let takers = byAspect?.get(aspectName);
    if (takers) return takers;
    takers = this.#handlers.filter(takesChanges).filter((handler) => matches(handler, entityType, aspectName));
    byAspect ??= new Map();
    if (this.#takers.size < 1000 && byAspect.size < 1000)
      this.#takers.set(entityType, byAspect.set(aspectName, takers));
    return takers;
  }

  isGuest(handler: Handler): boolean {
    return this.#guests.has(handler);
  }

  #route(handler: Handler, events: Route["events"], own: (context: Context) => unknown): Route {
    const keys = async (context: Context): Promise<string[]> => {
      const milliseconds = this.isGuest(handler) ? KEYS_TIMEOUT_MS : Number.POSITIVE_INFINITY;
      const given = await pTimeout(Promise.resolve(own(context)), {
        milliseconds,
        message: `timed out after ${milliseconds} ms`,
      });
      const distinct = typeof given === "string" ? [undefined] : [...new Set(given as Iterable<unknown>)];
      if (!distinct.every(isKey)) throw new Error("it must return a list of strings, each of at most 2,400 bytes");
      return distinct;
    };
    return { handler, events, keys };
  }

  routes({ changes, metrics }: Pick<Batch, "changes" | "metrics">): Route[] {
    const taken = new Map<ChangeHandler, Change[]>();
    for (const change of changes) {
      for (const handler of this.takersOf(change.entityType, change.aspectName)) {
        // Creating an entity writes its key aspect too, which only a handler that asked for it wants to hear.
        const { aspects } = handler.on.change;
        if (
          aspects &&
          change.changeType !== "DELETE" &&
          change.aspectName.endsWith("Key") &&
          !aspects.includes(change.aspectName)
        )
          continue;
        if (!taken.get(handler)?.push(change)) taken.set(handler, [change]);
      }
    }
    const models = metrics.map((event) => ({
      urn: event.modelUrn,
      origin: `metric ${event.metric}@${event.timestamp}`,
    }));
    const urnsOf = (events: Route["events"]): string[] => events.map(({ urn }) => urn);
    return [
      ...[...taken].map(([handler, some]) =>
        this.#route(handler, some, (context) => (handler.keys ?? urnsOf)(some, context)),
      ),
      ...(metrics.length === 0 ? [] : this.#handlers.filter(takesMetrics)).map((handler) =>
        this.#route(handler, models, (context) => (handler.keys ? handler.keys(metrics, context) : urnsOf(models))),
      ),
    ];
  }
}
