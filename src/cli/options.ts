import { type Command, Option } from "commander";
import type { Call } from "../api/endpoints.ts";

export interface DaemonFlags {
  config?: string;
  url?: string;
  json?: boolean;
}

export function configOption(): Option {
  return new Option(
    "-c, --config <file>",
    "YAML or JSON settings (default: $VIGIL_CONFIG, or vigil.yml if it is here)",
  );
}

/** Adds the flags that say where the daemon is. */
export function withDaemon(command: Command): Command {
  return command
    .addOption(configOption())
    .option(
      "--url <address>",
      "the daemon's address, with its token in $VIGIL_HTTP_TOKEN or $VIGIL_HTTP_AGENT_TOKEN (default: from the settings)",
    );
}

/** Adds a subcommand that asks the daemon something and prints the answer. */
export function daemonSubcommand(parent: Command, usage: string, description: string): Command {
  return withDaemon(parent.command(usage).description(description)).option("--json", "print JSON");
}

/** Where the daemon is, and the token to send. If both are set, `vigil mcp` sends the agent's and other commands the operator's. */
export async function locateDaemon(
  flags: DaemonFlags,
  { asAgent = false } = {},
): Promise<[url: string, token: string | undefined]> {
  const choose = (operator?: string, agent?: string): string | undefined =>
    asAgent ? agent || operator : operator || agent;
  const { VIGIL_HTTP_TOKEN, VIGIL_HTTP_AGENT_TOKEN } = process.env;
  if (flags.url && !flags.config) return [flags.url, choose(VIGIL_HTTP_TOKEN, VIGIL_HTTP_AGENT_TOKEN)];
  const [{ loadConfig }, { daemonUrl }] = await Promise.all([
    import("../config/load.ts"),
    import("../config/daemon-url.ts"),
  ]);
  const { http } = loadConfig(flags.config);
  return [flags.url ?? daemonUrl(http), choose(http.token, http.agent_token)];
}

export async function connect(flags: DaemonFlags, options?: { asAgent: boolean }): Promise<Call> {
  const { daemonClient } = await import("../server/client.ts");
  return daemonClient(...(await locateDaemon(flags, options)));
}

/** Exits once stdout is flushed. Users' handlers and database drivers may have left timers or sockets that keep Node running. */
export function exitAfterOutput(succeeded: boolean): void {
  process.stdout.write("", () => process.exit(succeeded ? 0 : 1));
}
