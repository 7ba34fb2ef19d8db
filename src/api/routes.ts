import { mapValues } from "es-toolkit";
import { ENDPOINTS } from "./endpoints.ts";
import { TRANSFERS } from "./transfers.ts";

// What a client needs to know of the operations. The bundles of the page and the command hold these values already
// computed, so that neither builds the operations' schemas. Export only plain data from here.

export { JSON_LINES, MAX_IMPORT_BYTES } from "./transfers.ts";

export const ROUTES = mapValues(ENDPOINTS, ({ method, path }) => ({ method, path }));

export const TRANSFER_PATHS = mapValues(TRANSFERS, ({ path }) => path);
