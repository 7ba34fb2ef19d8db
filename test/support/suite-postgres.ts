import { beforeAll } from "vitest";
import { type PostgresServer, startPostgres } from "./services/postgres.ts";

/** One server for the suite that calls this. It can be used once the suite's tests have begun. */
export function usePostgres(): PostgresServer {
  const postgres = {} as PostgresServer;
  beforeAll(async () => {
    Object.assign(postgres, await startPostgres());
    return () => postgres.stop();
  });
  return postgres;
}
