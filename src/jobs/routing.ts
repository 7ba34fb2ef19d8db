import type { Batch, Change } from "../events/event.ts";
import { type ChangeHandler, type Handler, takesChanges, takesMetrics } from "./handler.ts";

/** Keys are indexed in Postgres, which limits their size and cannot store NUL. */
export function isKey(key: unknown): key is string {
  return typeof key === "string" && (key.length <= 600 || Buffer.byteLength(key) <= 2400) && !key.includes("\0");
}

/** The entity that an event is about, and where the event came from. */
interface RoutedEvent {
  urn: string;
  origin?: string;
}

/** The events of one batch that one handler takes. */
export interface Route<Context> {
  handler: Handler<Context>;
  events: RoutedEvent[];
  keys(context: Context): Promise<string[]>;
}

function routeTo<Context>(
  handler: Handler<Context>,
  events: RoutedEvent[],
  uncheckedKeys: (context: Context) => unknown,
): Route<Context> {
  const keys = async (context: Context): Promise<string[]> => {
    const given = await uncheckedKeys(context);
    const distinct = [...new Set(given as Iterable<unknown>)];
    if (typeof given === "string" || !distinct.every(isKey))
      throw new Error("it must return a list of strings, each of at most 2,400 bytes");
    return distinct;
  };
  return { handler, events, keys };
}

function matches<Context>({ on: { change } }: ChangeHandler<Context>, entityType: string, aspectName: string): boolean {
  // A hard delete is one event, on the key aspect, and it ends all the other aspects too.
  const aspect = !change.aspects || change.aspects.includes(aspectName) || aspectName.endsWith("Key");
  return aspect && (!change.entityTypes || change.entityTypes.includes(entityType));
}

/** Decides which handlers take which events. It has no I/O of its own. */
export class Router<Context> {
  readonly #handlers: Handler<Context>[];
  readonly #userHandlers: ReadonlySet<Handler<Context>>;
  readonly #matchCache = new Map<string, Map<string, ChangeHandler<Context>[]>>();

  constructor(builtIn: Handler<Context>[], userHandlers: Handler<Context>[]) {
    this.#handlers = [...builtIn, ...userHandlers];
    this.#userHandlers = new Set(userHandlers);
  }

  handlersFor(entityType: string, aspectName: string): ChangeHandler<Context>[] {
    let byAspect = this.#matchCache.get(entityType);
    let matching = byAspect?.get(aspectName);
    if (matching) return matching;
    matching = this.#handlers.filter(takesChanges).filter((handler) => matches(handler, entityType, aspectName));
    byAspect ??= new Map();
    // The names come from events, so the cache needs a limit.
    if (this.#matchCache.size < 1000 && byAspect.size < 1000)
      this.#matchCache.set(entityType, byAspect.set(aspectName, matching));
    return matching;
  }

  isUserHandler(handler: Handler<Context>): boolean {
    return this.#userHandlers.has(handler);
  }

  routes({ changes, metrics }: Pick<Batch, "changes" | "metrics">): Route<Context>[] {
    const taken = new Map<ChangeHandler<Context>, Change[]>();
    for (const change of changes) {
      for (const handler of this.handlersFor(change.entityType, change.aspectName)) {
        // Creating an entity writes its key aspect too, which goes only to handlers that asked for it.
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
    const urnsOf = (events: RoutedEvent[]): string[] => events.map(({ urn }) => urn);
    return [
      ...[...taken].map(([handler, some]) =>
        routeTo(handler, some, (context) => (handler.keys ?? urnsOf)(some, context)),
      ),
      ...(metrics.length === 0 ? [] : this.#handlers.filter(takesMetrics)).map((handler) =>
        routeTo(handler, models, (context) => (handler.keys ? handler.keys(metrics, context) : urnsOf(models))),
      ),
    ];
  }
}
