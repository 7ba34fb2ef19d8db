import { Command } from "commander";
import { connect, type DaemonFlags, withDaemon } from "./options.ts";

export const mcpCommand = withDaemon(
  new Command("mcp").description(
    "Serve MCP on stdio, passing each call to a running daemon with the token in $VIGIL_HTTP_AGENT_TOKEN",
  ),
).action(async (flags: DaemonFlags) => {
  const [call, { createMcpServer }, { serveStdio }] = await Promise.all([
    connect(flags, { asAgent: true }),
    import("../server/mcp.ts"),
    import("@modelcontextprotocol/server/stdio"),
  ]);
  serveStdio(() => createMcpServer(call));
});
