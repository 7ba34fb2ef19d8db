import { devNull } from "node:os";

// Cloud SDKs look for credentials in the environment, in the home folder and at link-local metadata addresses. Tests and
// the processes that they start must find only what a test gives them, and must never ask those addresses.

for (const name of Object.keys(process.env).filter((name) => name.startsWith("AWS_"))) delete process.env[name];

Object.assign(process.env, {
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  METADATA_SERVER_DETECTION: "none",
  SNOWFLAKE_DISABLE_PLATFORM_DETECTION: "true",
});
