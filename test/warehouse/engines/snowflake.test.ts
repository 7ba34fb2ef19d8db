import { describe, expect, it } from "vitest";
import { hasPython } from "../../support/python.ts";
import { snowflakeRig } from "../cloud.ts";
import { connectTo } from "../rig.ts";
import { warehouseSuite } from "../suite.ts";

describe.skipIf(!hasPython("sqlglot"))("Snowflake's SQL, transpiled", () => {
  const rig = warehouseSuite(snowflakeRig);

  it("logs in with what the URL says, and again once the session has ended", async () => {
    const warehouse = connectTo(rig());
    await warehouse.probe("digits");
    const logins = rig().logins.length;
    rig().expire();
    await warehouse.probe("digits");
    expect(rig().logins.slice(logins)).toMatchObject([
      {
        account: "acme-prod",
        username: "vigil",
        password: "p@ss",
        database: "shop",
        warehouse: "SMALL",
        role: "READER",
      },
    ]);
  });

  it("takes the schema from the URL, and a token with its plus signs", async () => {
    const url = "snowflake://vigil@acme/shop/sales?authenticator=OAUTH&token=ver:1-a+b%2Bc/d==";
    expect((await connectTo({ ...rig(), prefix: "" }, { url }).probe("digits")).total?.rows).toBe(3000);
    expect(rig().logins.at(-1)).toMatchObject({ database: "shop", schema: "sales", token: "ver:1-a+b+c/d==" });
  });
});
