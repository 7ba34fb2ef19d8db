import { z } from "zod";

export const warehouse = z.strictObject({
  platform: z.string().describe("DataHub platform whose datasets this connection serves."),
  platform_instance: z.string().optional().describe("Serve only dataset names that start with this instance."),
  url: z.string().describe("Connection URL."),
});

export type WarehouseSettings = z.output<typeof warehouse>;
