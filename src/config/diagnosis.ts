import { z } from "zod";

export const diagnosis = z.strictObject({});
