import { figure } from "../src/base/text.ts";

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

export function numeral(value: number): string {
  return figure(value).toLocaleString("en", { maximumSignificantDigits: 15 });
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${numeral(count)} ${count === 1 ? one : many}`;
}

/** In its largest whole unit. */
export function duration(seconds: number): string {
  const [unit, size] = UNITS.find(([, least]) => seconds >= least) ?? UNITS[3];
  return counted(Math.floor(seconds / size), unit);
}

/** `null_spike`, `column-dropped` and `mlModel` as a label. */
export function labelOf(name: string): string {
  const words = name.replace(/[_-]/g, " ").replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return sentence(words.replace(/^(ml|sql) /, (initials) => initials.toUpperCase()));
}

/** Starts with a capital, unless the text starts with a URN, a setting or a qualified name, whose case matters. */
export function sentence(text: string): string {
  return text.replace(/^[a-z](?=[a-z]*(,? |$))/, (letter) => letter.toUpperCase());
}

/** Text as one argument to a POSIX shell. */
export function shellWord(text: string): string {
  return /^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
