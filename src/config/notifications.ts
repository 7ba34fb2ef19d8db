import { z } from "zod";
import { httpUrlWithoutLogin } from "./values.ts";

const address = httpUrlWithoutLogin("a user name and password in the address would not be sent: remove them");

export const notifications = z.strictObject({
  slack: z.strictObject({ url: address.describe("A Slack incoming webhook. The address is a secret.") }).optional(),
  webhook: z
    .strictObject({
      url: address.describe("Receives each message as signed JSON."),
      secret: z
        .string()
        .trim()
        .refine((secret) => {
          const key = secret.replace(/^whsec_/, "");
          return key.length >= 32 && z.base64().safeParse(key).success;
        }, 'use whsec_ followed by the output of "openssl rand -base64 32"')
        .describe("Signing key: whsec_, then 24 bytes or more in base64."),
    })
    .optional(),
});

export type NotificationSettings = z.output<typeof notifications>;
