import { mkdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { waitFor } from "./wait-for.ts";

/** The replicas' `timeout` for the warehouse. */
export const WAREHOUSE_TIMEOUT_S = 4;

function repoint(link, target) {
  symlinkSync(target, `${link}.next`);
  renameSync(`${link}.next`, link);
}

/**
 * Every query waits and gets no answer, until a replica has found the warehouse hung and for a while after. The link is
 * turned to a file that is locked, so that loads into the real one go on.
 */
export const warehouseHangs = ({ exclusively, warehouseLink, replicas }, random) =>
  exclusively("warehouse", async () => {
    const folder = `${warehouseLink.target}-locked`;
    mkdirSync(folder, { recursive: true });
    const locked = new Database(join(folder, "taxi.db"));
    locked.exec("CREATE TABLE IF NOT EXISTS filler (n); BEGIN EXCLUSIVE");
    repoint(warehouseLink.path, folder);
    const expectWarning = async () => {
      const { warnings } = await replicas.call("status");
      if (!warnings.some((one) => one.endsWith("is not answering"))) throw new Error("status has no such warning");
      return true;
    };
    const hit = await waitFor("a query to hang", expectWarning, 30_000).catch(() => false);
    await sleep(random.between(1000, 6000));
    repoint(warehouseLink.path, warehouseLink.target);
    // A query that is still waiting must time out, and not go on to read the wrong file.
    await sleep(2000 * WAREHOUSE_TIMEOUT_S);
    locked.close();
    return hit;
  });
