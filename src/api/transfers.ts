import { type ExportFilters, type Imported, MEMORY_TRANSFERS } from "../memory/api.ts";

// Export and import carry JSON Lines, not one JSON value, so they stand beside the table of endpoints.

export const JSON_LINES = "application/x-ndjson";
export const MAX_IMPORT_BYTES = 256 * 1024 * 1024;

export const TRANSFERS = {
  export: { ...MEMORY_TRANSFERS.export, path: "/api/memories/export", summary: "Export memories as JSON Lines" },
  import: { ...MEMORY_TRANSFERS.import, path: "/api/memories/import", summary: "Import memories from JSON Lines" },
};

export interface Transfers {
  exportMemories(filters: ExportFilters): Promise<AsyncIterable<string | Uint8Array>>;
  importMemories(text: string): Promise<Imported>;
}
