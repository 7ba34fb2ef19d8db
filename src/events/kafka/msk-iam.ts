import { InputError, messageOf } from "../../base/errors.ts";
import type { KafkaSettings } from "../../config/kafka.ts";
import type { Token } from "./oauth.ts";

const SIGNER = "aws-msk-iam-sasl-signer-js";

/** A token is good only in the cluster's region, which MSK writes into its brokers' names. */
export function regionOf({ brokers, sasl }: KafkaSettings, env = process.env): string {
  const named = /\.kafka(?:-serverless)?\.([a-z\d-]+)\.amazonaws\.com/.exec(brokers.join())?.[1];
  const region = sasl?.region || named || env.AWS_REGION || env.AWS_DEFAULT_REGION;
  if (!region) throw new InputError("AWS_MSK_IAM needs the cluster's region", { remedy: "set kafka.sasl.region" });
  return region;
}

/** Signs a token with the credentials that AWS's SDK finds, or with a role that it assumes. */
export async function signMskToken(region: string, awsRoleArn: string | undefined): Promise<Token> {
  const signer = await import("aws-msk-iam-sasl-signer-js").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new InputError("AWS_MSK_IAM needs AWS's signer", {
      remedy: `run "npm install ${SIGNER}" where Vigil is installed`,
    });
  });
  try {
    const { token, expiryTime } = await (awsRoleArn
      ? signer.generateAuthTokenFromRole({ region, awsRoleArn })
      : signer.generateAuthToken({ region }));
    return { value: token, expiresAt: expiryTime };
  } catch (error) {
    throw new Error(`no AWS credentials to sign with: ${messageOf(error)}`);
  }
}
