import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { groupBy, uniqBy } from "es-toolkit";
import { DATAHUB_VARIABLES } from "../src/config/environment.ts";
import { configKeys, type Key } from "../src/config/keys.ts";

// Rewrites the end of docs/configuration.md from the schema: npm run docs:configuration

export const PAGE = fileURLToPath(new URL("../docs/configuration.md", import.meta.url));

const MARK = "<!-- Generated from here on by `npm run docs:configuration`. -->\n";
const TYPES: Record<string, string> = { uri: "URL", string: "text", array: "list", object: "map" };

const code = (text: string): string => `\`${text}\``;
const pathOf = ({ path }: Key): string => path.join(".").replaceAll(".[]", "[]");

function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

function rowOf(key: Key): string[] {
  const { format, type = "string", default: preset, description = "", enum: choices } = key.schema;
  const kind = format && format !== "starts_with" ? format : String(type);
  const shown = Array.isArray(preset) ? preset.join(",") : String(preset ?? "");
  return [
    code(pathOf(key)),
    choices?.map((choice) => code(String(choice))).join(", ") ?? TYPES[kind] ?? kind,
    shown ? code(shown) : key.required ? "required" : "",
    description,
  ];
}

export function render(page: string): string {
  const keys = uniqBy(configKeys(), pathOf);
  const hasSection = (name: string | undefined): boolean => keys.some(({ path }) => path[0] === name && path[1]);
  const sections = groupBy(keys, ({ path: [name] }) => (hasSection(name) ? code(String(name)) : "Top level"));
  const variables = Object.entries(DATAHUB_VARIABLES).map((pair) => pair.map(code));
  const parts = [
    `## DataHub's variables\n\n${table(["Variable", "Key"], variables)}`,
    ...Object.entries(sections).map(
      ([name, some]) => `## ${name}\n\n${table(["Key", "Type", "Default", "Meaning"], some.map(rowOf))}`,
    ),
  ];
  return `${page.slice(0, page.indexOf(MARK))}${MARK}\n${parts.join("\n\n")}\n`;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, render(readFileSync(PAGE, "utf8")));
