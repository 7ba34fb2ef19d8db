import { Command } from "commander";
import type { Diagnosis } from "../diagnosis/diagnosis.ts";
import { configOption, connect } from "./options.ts";

interface Flags {
  asOf?: string;
  config?: string;
  json?: boolean;
  apply?: boolean;
  explain?: boolean;
  url?: string;
}

async function apply(urn: string, flags: Flags): Promise<void> {
  const [call, { renderDiagnosis }, { printExplained, waitingForDaemon }] = await Promise.all([
    connect(flags),
    import("./diagnosis-text.ts"),
    import("./explanation.ts"),
  ]);
  const answer = await call("diagnose", { urn, asOf: flags.asOf, apply: true });
  const text = (): string =>
    `${renderDiagnosis(answer as unknown as Diagnosis)}\n\nReport: ${answer.applied?.reportUrn}`;
  await printExplained(flags, answer, text, waitingForDaemon(call, answer.applied?.id ?? ""));
}

export const diagnoseCommand = new Command("diagnose")
  .description("Walk a model's lineage, probe its tables, and name the broken one or clear the pipeline")
  .argument("<subject>", "a model, model group, deployment, feature, dataset or dashboard, by name or URN")
  .option("--as-of <date>", "expect data through this date, or give an ISO time to diagnose as of then (default: now)")
  .addOption(configOption())
  .option("--apply", "have the running daemon diagnose it, and write the report, incident and guard to DataHub")
  .option("--url <address>", "with --apply, the daemon's address (default: from the settings)")
  .option("--json", "print the diagnosis as JSON")
  .option("--explain", "with --json, wait for the model-written explanation and include it")
  .option("--no-explain", "do not wait for the model-written explanation")
  .action(async (subject: string, flags: Flags) => {
    if (flags.apply) return apply(subject, flags);
    const [{ loadConfig }, { DataHub }, { openWarehouses }, { diagnose }, { parseDue }, { renderDiagnosis }] =
      await Promise.all([
        import("../config/load.ts"),
        import("../datahub/client.ts"),
        import("../warehouse/warehouses.ts"),
        import("../diagnosis/diagnose.ts"),
        import("../diagnosis/due.ts"),
        import("./diagnosis-text.ts"),
      ]);
    const { resolveSubject } = await import("../datahub/subjects.ts");
    const due = flags.asOf === undefined ? { instant: Date.now() } : parseDue(flags.asOf);
    const config = loadConfig(flags.config);
    const sources = { datahub: new DataHub(config), warehouses: openWarehouses(config), config };
    try {
      const urn = await resolveSubject(sources.datahub, subject, "any");
      const { diagnosis } = await diagnose(urn, due, sources);
      const { printExplained, askingEndpoint } = await import("./explanation.ts");
      await printExplained(flags, diagnosis, () => renderDiagnosis(diagnosis), askingEndpoint(config, diagnosis));
    } finally {
      await Promise.all([sources.datahub.close(), sources.warehouses.close()]);
    }
  });
