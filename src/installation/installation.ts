import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { difference } from "es-toolkit";
import pTimeout from "p-timeout";
import { InputError } from "../base/errors.ts";
import type { Services } from "../services.ts";
import { describeOwner, ledgerOf, type Owner, type OwnerRead, readOwner, writeOwner } from "./owner.ts";
import { issueToken, markCaughtUp, noteTakeover, ownTokens, possibleLag } from "./store.ts";

// One installation writes to a DataHub: the one whose ledger has the token in the owner record. Replicas share a ledger,
// and so share ownership. A new ledger, an old backup and a second installation all lack the token, and differ only in
// whether an owner is still running. So each challenges the owner, and takes over only if no answer comes. That costs the
// owner a read every few seconds, where a lease short enough for a quick recovery would cost it as many writes.
//
// A recent backup still has the token. So the ledger also notes which instance of the database it last caught up in, and
// catches up again in any other. That costs an idle replica one query for each check, and no write.

const CHECK_MS = 5000;
/** A challenger looks five times for each check of the owner's, and gives up on an answer after four such checks. */
const LOOKS_PER_CHECK = 5;
const LOOKS_BEFORE_TAKEOVER = 4 * LOOKS_PER_CHECK;
/** How often an owner that nobody challenges shows that it is still running. */
export const RENEWAL_MS = 600_000;
/** An installation that was taken over from while it was down takes DataHub back if it returns within this time. */
const RECLAIM_MS = 3_600_000;
const RELEASE_TIMEOUT_MS = 2000;
const CATCHING_UP = "publishing waits while the ledger catches up with DataHub";

export interface InstallationHooks {
  /** Takes into the ledger what DataHub has newer. Nothing is published until it has finished. */
  catchUp(signal: AbortSignal): Promise<void>;
  /** Makes everything due for a check. */
  sweep(): Promise<void>;
}

/** Another installation is running against this DataHub. */
export class SecondInstallationError extends InputError {
  override name = "SecondInstallationError";

  constructor(server: string, owner: Owner) {
    const asReplica = owner.embedded ? "" : ", or its postgres.url to run as its replica";
    super(
      `the DataHub at ${server} belongs to ${describeOwner(owner)}, and it is running: stop that one first, or use --dry-run to run beside it${asReplica}`,
    );
  }
}

export class Installation {
  /** Rejects with a `SecondInstallationError` if DataHub is lost to another installation after the start. */
  readonly evicted: Promise<never>;
  readonly #services: Services;
  readonly #hooks: InstallationHooks;
  readonly #checkMs: number;
  readonly #stopping = new AbortController();
  #evict: (error: Error) => void = () => {};
  #checking: Promise<void> | undefined;
  #catchingUp: Promise<void> | undefined;
  #challenging = false;

  constructor(services: Services, hooks: InstallationHooks, checkMs = CHECK_MS) {
    this.#services = services;
    this.#hooks = hooks;
    this.#checkMs = checkMs;
    this.evicted = new Promise((_, reject) => {
      this.#evict = reject;
    });
    // A caller that never stops for this must not crash for it either. Publishing stays suspended.
    this.evicted.catch(() => {});
  }

  /** Resolves once this installation owns DataHub, and its ledger has caught up with it. */
  async start(): Promise<void> {
    this.#services.outbox.beforePublishing = () => this.#suspendIfLagging();
    await this.#claim(true, await this.#inheritedTokens());
    // Challenges must be answered during a long catch-up too.
    this.#checking = this.#keepChecking();
    // A catch-up that began during the challenge may have ended its last round before the takeover.
    await Promise.allSettled([this.#catchingUp]);
    await this.#catchUp();
  }

  /** The tokens that this ledger may have only because it is a copy of the owner's, which is kept somewhere else. */
  async #inheritedTokens(): Promise<string[]> {
    const { datahub, ledger, config } = this.#services;
    const newInstance = (await possibleLag(ledger))?.newInstance;
    if (!newInstance) return [];
    const { owner } = await readOwner(datahub);
    if (!owner) return [];
    if (owner.embedded && owner.stopped) {
      // Every start of an embedded ledger is a new instance. One that has the token of its stop has lost nothing.
      if ((await ownTokens(ledger, [owner.token])).size > 0)
        await markCaughtUp(ledger, { takeover: null, newInstance });
      return [];
    }
    return owner.ledger === ledgerOf(config) ? [] : [owner, ...owner.displaced].map(({ token }) => token);
  }

  /** Renews the record a last time, so that every earlier backup is known for one. Nothing depends on its success. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    if (!this.#checking) return;
    const { datahub, ledger, log } = this.#services;
    const release = async (): Promise<void> => {
      await this.#checking;
      const read = await readOwner(datahub);
      if (read.owner && (await ownTokens(ledger, [read.owner.token])).size > 0)
        await this.#renew(read, { stopped: true });
    };
    await pTimeout(release(), { milliseconds: RELEASE_TIMEOUT_MS }).catch((err: unknown) =>
      log.debug({ err }, "could not mark this installation as stopped"),
    );
  }

  async #renew(read: OwnerRead, changes: Partial<Owner> = {}): Promise<boolean> {
    const { datahub, ledger, config } = this.#services;
    return writeOwner(datahub, read, {
      token: await issueToken(ledger, read.owner?.token),
      host: hostname(),
      ledger: ledgerOf(config),
      embedded: !config.postgres,
      renewedAt: Date.now(),
      stopped: false,
      challenged: false,
      displaced: read.owner?.displaced.filter(({ at }) => Date.now() - at < RECLAIM_MS) ?? [],
      ...changes,
    });
  }

  async #takeOver(read: OwnerRead, owner: Owner, displaced: Owner["displaced"]): Promise<boolean> {
    const { ledger, config, log } = this.#services;
    await noteTakeover(ledger);
    if (!(await this.#renew(read, { displaced }))) return false;
    if (owner.ledger === ledgerOf(config))
      log.warn(
        "the ledger is older than DataHub's records, so it was restored or replaced; it will catch up with them",
      );
    else log.warn({ from: describeOwner(owner) }, "took over DataHub; the ledger will catch up with it");
    return true;
  }

  /** Returns once the record names this installation. The ledger is read after DataHub, so it has any sibling's token. */
  async #claim(atStart: boolean, inherited: string[] = []): Promise<void> {
    const { datahub, ledger, outbox, config, log } = this.#services;
    const { signal } = this.#stopping;
    let challenged: string | undefined;
    for (let looks = 0; ; ) {
      signal.throwIfAborted();
      const read = await readOwner(datahub, log);
      const { owner } = read;
      if (!owner) {
        if (!atStart) {
          log.warn(
            "DataHub no longer has Vigil's owner record, so it may have been rebuilt; everything will be checked",
          );
          await this.#hooks.sweep();
        }
        if (await this.#renew(read)) break;
        continue;
      }
      const displaced = owner.displaced.filter(({ at }) => Date.now() - at < RECLAIM_MS);
      const tokens = [owner, ...displaced].map(({ token }) => token);
      const own = await ownTokens(ledger, difference(tokens, inherited));
      if (own.has(owner.token)) {
        const isDue =
          atStart || owner.stopped || owner.challenged || Math.abs(Date.now() - owner.renewedAt) > RENEWAL_MS;
        if (!isDue || (await this.#renew(read))) break;
        continue;
      }

      this.#challenging = true;
      const rival = owner.ledger === ledgerOf(config) ? "another Vigil" : describeOwner(owner);
      outbox.suspension = `publishing waits while Vigil finds out whether ${rival} is running`;
      const seniority = displaced.findIndex(({ token }) => own.has(token));
      // A replica that stops cannot know whether others run on. An embedded ledger has no others.
      const isGone =
        (owner.stopped && owner.embedded) || (owner.token === challenged && looks >= LOOKS_BEFORE_TAKEOVER);
      if (seniority >= 0) {
        if (await this.#takeOver(read, owner, displaced.slice(0, seniority))) break;
      } else if (isGone) {
        // A move from an embedded ledger to Postgres is a move to production, which a trial must not undo.
        const entitled = owner.embedded && config.postgres ? [] : [{ token: owner.token, at: Date.now() }];
        if (await this.#takeOver(read, owner, [...displaced, ...entitled])) break;
      } else if (challenged === undefined || (owner.stopped && owner.token !== challenged)) {
        looks = 0;
        log.info(`this ledger did not make the last write to DataHub; asking whether ${rival} is running`);
        if (owner.challenged || (await writeOwner(datahub, read, { ...owner, challenged: true })))
          challenged = owner.token;
      } else if (owner.token === challenged) {
        // Looks are counted, not seconds, so that time in which GMS was away is not held against the owner.
        looks++;
        // Catching up only reads DataHub, so a restored ledger need not wait for the challenge to end.
        this.#catchUpInBackground();
        await sleep(this.#checkMs / LOOKS_PER_CHECK, undefined, { signal });
      } else throw new SecondInstallationError(config.datahub.server, owner);
    }
    this.#challenging = false;
  }

  async #suspendIfLagging(): Promise<void> {
    const { ledger, outbox } = this.#services;
    if (!(await possibleLag(ledger))) return;
    outbox.suspension ??= CATCHING_UP;
    this.#catchUpInBackground();
  }

  #catchUpInBackground(): void {
    const { log } = this.#services;
    this.#catchUp().catch(
      (err: unknown) => this.#stopping.signal.aborted || log.warn({ err }, "cannot catch up with DataHub yet"),
    );
  }

  /** Every replica that finds a catch-up unfinished does it, since the one that began it may have died. */
  #catchUp(): Promise<void> {
    const { ledger, outbox, log } = this.#services;
    const run = async (): Promise<void> => {
      for (let lag = await possibleLag(ledger); lag; lag = await possibleLag(ledger)) {
        if (!this.#challenging) outbox.suspension = CATCHING_UP;
        if (lag.newInstance) log.info("the ledger's database was restarted or restored; comparing it with DataHub");
        await this.#hooks.catchUp(this.#stopping.signal);
        await this.#hooks.sweep();
        await markCaughtUp(ledger, lag);
      }
      if (!this.#challenging) outbox.suspension = undefined;
    };
    this.#catchingUp ??= run().finally(() => {
      this.#catchingUp = undefined;
    });
    return this.#catchingUp;
  }

  async #keepChecking(): Promise<void> {
    const { log } = this.#services;
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        await sleep(this.#checkMs, undefined, { signal });
        await this.#claim(false);
        this.#catchUpInBackground();
      } catch (err) {
        if (err instanceof SecondInstallationError) return this.#evict(err);
        // The jobs and the event source report an outage already.
        log.debug({ err }, "could not check who owns DataHub");
      }
    }
  }
}
