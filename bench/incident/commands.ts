import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Pipeline } from "../../src/demo/pipeline.ts";
import { scratchFolder, spawnDaemon } from "../../test/support/vigil.ts";
import { bareNode, command, printAgainstFloor, type Timing } from "../support/commands.ts";
import { timed } from "../support/timing.ts";
import { addDeadLetters, DAYS, type Fixture } from "./fixture.ts";

const RUNS = 3;

const example = (name: string): string => fileURLToPath(new URL(`../../examples/${name}`, import.meta.url));

/** bench/footprint.ts times the commands that only list what the daemon has. */
export async function timeCommands({ estate, daemon, settings, blamed, spare }: Fixture): Promise<void> {
  const { model, tables } = blamed[0] as Pipeline;
  const spareAt = (run: number): Pipeline => spare[run] as Pipeline;
  const letters = await addDeadLetters(estate, 10);
  const commands: Record<string, (run: number) => string[]> = {
    diagnose: () => [model, "--as-of", DAYS.to],
    "diagnose --apply": () => [model, "--as-of", DAYS.to],
    replay: () => [model, "--from", DAYS.from, "--to", DAYS.to],
    "guard run": () => [tables.staging_trips],
    "guard accept": () => [(blamed.pop() as Pipeline).tables.staging_trips],
    "guard watch": (run) => [spareAt(run).model],
    "guard remove": (run) => [spareAt(run).model],
    link: (run) => [spareAt(run).model, spareAt(run).tables.raw_trips],
    "link --json": () => [],
    "link --remove": (run) => [spareAt(run).model],
    "dead-letters retry": () => [letters.pop() as string],
    "dead-letters dismiss": () => [letters.pop() as string],
    receive: () => [example("deprecation.json"), "--handlers", example("handlers"), "--dry-run"],
    doctor: () => [],
  };
  const config = ["--config", daemon.config];
  const init = ["init", "--server", estate.gms.url, "--config"];
  await printAgainstFloor([
    ["floor: bare Node", 10, bareNode],
    ["vigil init", RUNS, () => command([...init, join(scratchFolder(), "vigil.yml")])],
    ...Object.entries(commands).map(
      ([name, argsOf]): Timing => [
        `vigil ${name}`,
        RUNS,
        (run) => command([...name.split(" "), ...argsOf(run), ...config]),
      ],
    ),
  ]);

  const slow = {
    "vigil doctor --write-test": () => command(["doctor", "--write-test", ...config]),
    "vigil demo": () => command(["demo", "--json"]),
    "vigil run, until a second replica is ready and has stopped": async () => (await spawnDaemon(settings)).stop(),
  };
  for (const [name, work] of Object.entries(slow)) console.log(`${name}: ${Math.round(await timed(work))} ms`);
}
