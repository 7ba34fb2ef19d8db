import { Command } from "commander";
import { configOption } from "./options.ts";

interface Flags {
  asOf?: string;
  config?: string;
  json?: boolean;
}

export const diagnoseCommand = new Command("diagnose")
  .description("Walk a model's lineage, probe its tables, and name the broken one or clear the pipeline")
  .argument("<urn>", "a model, feature, dataset or dashboard")
  .option("--as-of <date>", "data through this date is due; or an ISO time to judge at (default: now)")
  .addOption(configOption())
  .option("--json", "print the diagnosis as JSON")
  .action(async (urn: string, flags: Flags) => {
    const [{ loadConfig }, { DataHub }, { openWarehouses }, { diagnose }, { parseDue }, { renderDiagnosis }] =
      await Promise.all([
        import("../config/load.ts"),
        import("../datahub/client.ts"),
        import("../warehouse/warehouses.ts"),
        import("../diagnosis/diagnose.ts"),
        import("../diagnosis/due.ts"),
        import("../diagnosis/tree.ts"),
      ]);
    const due = flags.asOf === undefined ? { instant: Date.now() } : parseDue(flags.asOf);
    const config = loadConfig(flags.config);
    const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config), config };
    try {
      const diagnosis = await diagnose(urn, due, sources);
      console.log(flags.json ? JSON.stringify(diagnosis, null, 2) : renderDiagnosis(diagnosis));
    } finally {
      await Promise.all([sources.datahub.close(), sources.warehouses.close()]);
    }
  });
