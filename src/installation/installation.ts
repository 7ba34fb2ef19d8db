import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { difference } from "es-toolkit";
import pTimeout from "p-timeout";
import { InputError } from "../base/errors.ts";
import type { Services } from "../services.ts";
import { describeOwner, ledgerLocation, type Owner, type OwnerRead, readOwner, writeOwner } from "./owner.ts";
import { issueToken, markCaughtUp, noteTakeover, ownTokens, possibleLag } from "./store.ts";

// Only one installation may write to a DataHub: the one whose ledger has the token that is in the owner record. Replicas
// share a ledger, so they share ownership.
//
// A new ledger, an old backup and a second installation all lack that token. The only difference between them is whether
// an owner is still running. So each of them challenges the owner, by setting a flag in the record, and takes over only if
// the owner does not answer by renewing it. This costs the owner a read every few seconds. A lease that allowed as quick
// a recovery would cost it a write as often.
//
// A recent backup still has the token. So the ledger also notes the database instance in which it last caught up with
// DataHub, and catches up again when it finds itself in another. This costs an idle replica one query for each check.

const CHECK_MS = 5000;
/** A challenger polls five times as often as the owner checks, and waits for an answer for four of the owner's checks. */
const POLLS_PER_CHECK = 5;
const POLLS_BEFORE_TAKEOVER = 4 * POLLS_PER_CHECK;
/** How often an owner that nobody challenges shows that it is still running. */
export const RENEWAL_MS = 600_000;
/** An installation that lost DataHub while it was down takes it back if it returns within this time. */
const RECLAIM_MS = 3_600_000;
const RELEASE_TIMEOUT_MS = 2000;
const CATCHING_UP = "publishing waits while the ledger catches up with DataHub";

export interface InstallationHooks {
  /** Restores the records that are newer in DataHub than in the ledger. Nothing is published until it has finished. */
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
    // A caller that ignores `evicted` must not get an unhandled rejection. Publishing stays suspended in any case.
    this.evicted.catch(() => {});
  }

  /** Resolves once this installation owns DataHub, and its ledger has caught up with it. */
  async start(): Promise<void> {
    this.#services.outbox.beforePublishing = () => this.#suspendIfLagging();
    await this.#claim({ atStart: true, inherited: await this.#inheritedTokens() });
    // Challenges must be answered during a long catch-up too.
    this.#checking = this.#keepChecking();
    // A catch-up that began during the challenge may not have seen the takeover, so let it end and run another.
    await Promise.allSettled([this.#catchingUp]);
    await this.#catchUp();
  }

  /** If this ledger may be a copy of the owner's, kept somewhere else, returns the tokens that prove nothing about it. */
  async #inheritedTokens(): Promise<string[]> {
    const { datahub, ledger, config } = this.#services;
    const newInstance = (await possibleLag(ledger))?.newInstance;
    if (!newInstance) return [];
    const { owner } = await readOwner(datahub);
    if (!owner) return [];
    if (owner.embedded && owner.stopped) {
      // Every start of an embedded ledger is a new instance. If it has the token written at the last stop, it lost nothing.
      if ((await ownTokens(ledger, [owner.token])).size > 0)
        await markCaughtUp(ledger, { takeover: null, newInstance });
      return [];
    }
    return owner.ledger === ledgerLocation(config) ? [] : [owner, ...owner.displaced].map(({ token }) => token);
  }

  /** Renews the record with a last token, which no earlier backup can have. It is harmless if this fails. */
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
      ledger: ledgerLocation(config),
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
    if (owner.ledger === ledgerLocation(config))
      log.warn(
        "the ledger is older than DataHub's records, so it was restored or replaced; it will catch up with them",
      );
    else log.warn({ from: describeOwner(owner) }, "took over DataHub; the ledger will catch up with it");
    return true;
  }

  /** Returns once this installation owns DataHub. It reads DataHub before the ledger, so another replica's new token is found. */
  async #claim({ atStart = false, inherited = [] }: { atStart?: boolean; inherited?: string[] } = {}): Promise<void> {
    const { datahub, ledger, outbox, config, log } = this.#services;
    const { signal } = this.#stopping;
    let challengedToken: string | undefined;
    for (let polls = 0; ; ) {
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
        const mustRenew =
          atStart || owner.stopped || owner.challenged || Math.abs(Date.now() - owner.renewedAt) > RENEWAL_MS;
        if (!mustRenew || (await this.#renew(read))) break;
        continue;
      }

      this.#challenging = true;
      const ownerName = owner.ledger === ledgerLocation(config) ? "another Vigil" : describeOwner(owner);
      outbox.suspension = `publishing waits while Vigil finds out whether ${ownerName} is running`;
      const displacedIndex = displaced.findIndex(({ token }) => own.has(token));
      // `stopped` proves that an owner is gone only if its ledger is embedded. With Postgres, other replicas may still run.
      const isGone =
        (owner.stopped && owner.embedded) || (owner.token === challengedToken && polls >= POLLS_BEFORE_TAKEOVER);
      if (displacedIndex >= 0) {
        // This installation was displaced recently, so it takes DataHub back without a challenge.
        if (await this.#takeOver(read, owner, displaced.slice(0, displacedIndex))) break;
      } else if (isGone) {
        // A move from an embedded ledger to Postgres is a move to production, so the embedded one may not take it back.
        const mayReclaim = owner.embedded && config.postgres ? [] : [{ token: owner.token, at: Date.now() }];
        if (await this.#takeOver(read, owner, [...displaced, ...mayReclaim])) break;
      } else if (challengedToken === undefined || (owner.stopped && owner.token !== challengedToken)) {
        // Challenge the owner. If one of its replicas has stopped since the last challenge, challenge it again.
        polls = 0;
        log.info(`this ledger did not make the last write to DataHub; asking whether ${ownerName} is running`);
        if (owner.challenged || (await writeOwner(datahub, read, { ...owner, challenged: true })))
          challengedToken = owner.token;
      } else if (owner.token === challengedToken) {
        // No answer yet. This counts polls and not seconds, so that an outage of GMS does not count against the owner.
        polls++;
        // Catching up only reads DataHub, so a restored ledger need not wait for the challenge to end.
        this.#catchUpInBackground();
        await sleep(this.#checkMs / POLLS_PER_CHECK, undefined, { signal });
      } else {
        // The token has changed since the challenge, so the owner has answered.
        throw new SecondInstallationError(config.datahub.server, owner);
      }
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
        await this.#claim();
        this.#catchUpInBackground();
      } catch (err) {
        if (err instanceof SecondInstallationError) return this.#evict(err);
        // The jobs and the event source already report an outage, so this is not a warning.
        log.debug({ err }, "could not check who owns DataHub");
      }
    }
  }
}
