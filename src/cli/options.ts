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
      "the daemon's address, with its token in $VIGIL_HTTP_TOKEN (default: from the settings)",
    );
}

/** Adds a subcommand that asks the daemon something and prints the answer. */
export function daemonSubcommand(parent: Command, usage: string, description: string): Command {
  return withDaemon(parent.command(usage).description(description)).option("--json", "print JSON");
}

/** `vigil mcp` connects as an agent, and uses the operator's token only where there is no other. */
export async function connect(flags: DaemonFlags, { asAgent = false } = {}): Promise<Call> {
  const { daemonClient, localUrl } = await import("../server/client.ts");
  const { VIGIL_HTTP_TOKEN, VIGIL_HTTP_AGENT_TOKEN } = process.env;
  if (flags.url && !flags.config)
    return daemonClient(flags.url, (asAgent && VIGIL_HTTP_AGENT_TOKEN) || VIGIL_HTTP_TOKEN);
  const { http } = (await import("../config/load.ts")).loadConfig(flags.config);
  return daemonClient(flags.url ?? http.public_url ?? localUrl(http), (asAgent && http.agent_token) || http.token);
}

/** For a command that ran other people's code or drivers, which may have left timers and sockets open. */
export function exitAfterOutput(succeeded: boolean): void {
  process.stdout.write("", () => process.exit(succeeded ? 0 : 1));
}
