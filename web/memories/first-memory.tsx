import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { DAEMON_URL } from "../api.ts";
import { shellWord } from "../format.ts";
import { Empty } from "../parts/frame.tsx";

function commandFor(table: string): string {
  const options = {
    url: DAEMON_URL,
    title: "My first memory",
    text: "This memory is a test of Vigil.",
    "depends-on": table,
  };
  const words = Object.entries(options).map(([name, value]) => `--${name} ${shellWord(value)}`);
  return `vigil memory record ${words.join(" ")}`;
}

/** What an empty ledger shows. A memory must rest on something that DataHub has, so the reader names a table. */
export function FirstMemory(): VNode {
  const [table, setTable] = useState("");
  return (
    <Empty title="No memories yet">
      An agent records one through MCP or <code>POST /api/memories</code>, naming the tables and columns that make it
      true.
      <span class="first-memory">
        <label>
          To try it from a terminal, name a table or column in your DataHub
          <input
            value={table}
            placeholder="orders, or orders.total"
            spellcheck={false}
            onInput={({ currentTarget }) => setTable(currentTarget.value)}
          />
        </label>
        <code class="command">{commandFor(table.trim() || "YOUR_TABLE")}</code>
        <span>
          If this page asked you for a token, set <code>VIGIL_HTTP_TOKEN</code> to it first.
        </span>
      </span>
    </Empty>
  );
}
