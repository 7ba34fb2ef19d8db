import { fileURLToPath } from "node:url";

/** The least privileges that Vigil needs, as a file that the sandbox can load. */
export const POLICY_FILE: string = fileURLToPath(new URL("../../deploy/datahub-policy.json", import.meta.url));
