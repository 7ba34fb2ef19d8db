import { Command } from "commander";
import { connect, type DaemonFlags, withDaemon } from "./options.ts";

export const mcpCommand = withDaemon(
  new Command("mcp").description("Serve MCP on stdio, passing each call to a running daemon"),
).action(async (flags: DaemonFlags) => {
  const [call, { createMcpServer }, { StdioServerTransport }] = await Promise.all([
    connect(flags),
    import("../server/mcp.ts"),
    import("@modelcontextprotocol/sdk/server/stdio.js"),
  ]);
  await createMcpServer(call).connect(new StdioServerTransport());
});
