import { z } from "zod";
import { configSchema } from "./schema.ts";

// The command's bundle holds this value already computed. Export only plain data from here.

export const CONFIG_JSON_SCHEMA = z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" });
