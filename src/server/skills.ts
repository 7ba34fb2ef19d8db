import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { z } from "zod";

/** A SKILL.md file in the Agent Skills format. */
export interface Skill {
  name: string;
  description: string;
  /** Its first heading. */
  title: string;
  /** The Markdown after its front matter. */
  instructions: string;
}

/** Found from the package's root, because this module runs from both src/ and dist/src/. */
const FOLDER = join(dirname(createRequire(import.meta.url).resolve("datahub-vigil/package.json")), "skills");

const frontMatterSchema = z.object({ name: z.string(), description: z.string() });

function parseSkill(text: string): Skill {
  const [, frontMatter = "", body = ""] = /^---$(.*?)^---$(.*)/ms.exec(text) ?? [];
  const about = frontMatterSchema.parse(parse(frontMatter));
  return { ...about, title: /^# (.+)/m.exec(body)?.[1] ?? about.name, instructions: body.trim() };
}

/** The skills that ship with Vigil. */
export function readSkills(): Skill[] {
  return readdirSync(FOLDER, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => parseSkill(readFileSync(join(FOLDER, name, "SKILL.md"), "utf8")));
}
