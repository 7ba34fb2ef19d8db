import { Command } from "commander";

export const initCommand = new Command("init")
  .description("Write a commented config file, using ~/.datahubenv if it is there")
  .option("-c, --config <file>", "where to write it (default: vigil.yml)")
  .option("--server <address>", "GMS's address (default: from the environment, else ~/.datahubenv)")
  .action(async ({ config, server }: { config?: string; server?: string }) => {
    const [{ writeConfig }, { DEFAULT_CONFIG_FILE }] = await Promise.all([
      import("../doctor/init.ts"),
      import("../config/load.ts"),
    ]);
    const flag = config ? ` --config ${config}` : "";
    console.log(writeConfig(config ?? DEFAULT_CONFIG_FILE, server).join("\n"));
    console.log(`Next: "vigil doctor${flag}", then "vigil run${flag}".`);
  });
