import { z } from "zod";
import { isUrn } from "./urn.ts";

export const MAX_NAME_LENGTH = 500;

export const isName = (text: string): boolean => text.length <= MAX_NAME_LENGTH && !/[\p{Cc}\p{Cs}]/u.test(text);

/** An entity as people give it. Text that starts like a URN and is not one is a mistake, not a name. */
export const nameOrUrn = z
  .string("use text")
  .trim()
  .min(1, { error: "must not be empty", abort: true })
  .refine((text) => !/^urn:/i.test(text) || isUrn(text), {
    error:
      "expected a name, or a whole DataHub URN such as urn:li:mlModelGroup:(urn:li:dataPlatform:mlflow,fares,PROD)",
    abort: true,
  })
  .refine(
    (text) => isUrn(text) || isName(text),
    `expected a URN, or a name of at most ${MAX_NAME_LENGTH} characters on one line`,
  );
