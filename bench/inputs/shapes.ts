import { range } from "es-toolkit";

/** A dbt model and the table that it reads, at some size. */
export interface Shape {
  /** The input's columns, besides `day`. They hold numbers. */
  inputColumns: string[];
  columns: string[];
  /** `factor` is what a branch edits. It changes the values of `amount`. */
  sql(input: string, factor: number): string;
}

const MEASURES = ["amount", ...range(13).map((n) => `measure_${n}`)];
/** Near the deepest that the parser takes. */
const NESTING = 10;

const narrow = (sql: Shape["sql"], columns = MEASURES): Shape => ({ inputColumns: MEASURES, columns, sql });
const lines = (count: number, line: (n: number) => string, separator = ""): string =>
  range(count).map(line).join(`${separator}\n`);
const scaled = (factor: number): string => ["day", `amount * ${factor} as amount`, ...MEASURES.slice(1)].join(",\n");

/** Each takes a number of lines, or of columns. */
export const SHAPES: Record<string, (size: number) => Shape> = {
  ctes: (size) =>
    narrow((input, factor) => {
      const count = Math.floor(size / 19);
      const step = (n: number): string =>
        `step_${n} as (\nselect day,\n${MEASURES.join(",\n")}\nfrom ${n === 0 ? input : `step_${n - 1}`}\nwhere amount > -${n + 1}\n)`;
      return `with ${lines(count, step, ",")}\nselect ${scaled(factor)} from step_${count - 1}`;
    }),
  case: (size) =>
    narrow(
      (input, factor) =>
        `select ${scaled(factor)}, case\n${lines(size, (n) => `when measure_0 = ${n} then 'group ${n % 40}'`)}\nend as kind from ${input}`,
      [...MEASURES, "kind"],
    ),
  union: (size) =>
    narrow((input, factor) =>
      lines(
        Math.floor(size / 18),
        (n) => `select ${scaled(factor)}\nfrom ${input}\nwhere measure_0 % ${Math.floor(size / 18)} = ${n}`,
        "\nunion all",
      ),
    ),
  in_list: (size) =>
    narrow(
      (input, factor) =>
        `select ${scaled(factor)} from ${input} where measure_0 % 500 in (\n${lines(size, String, ",")})`,
    ),
  nested: (size) => {
    const columns = ["amount", ...range(Math.floor(size / NESTING)).map((n) => `measure_${n}`)];
    const level = (inner: string, factor: number): string =>
      `select day, amount * ${factor} as amount,\n${columns
        .slice(1)
        .map((name) => `${name} + 1 as ${name}`)
        .join(",\n")}\nfrom ${inner}`;
    const sql: Shape["sql"] = (input, factor) =>
      level(
        range(NESTING - 1).reduce((inner, n) => `(${level(inner, 1)}) level_${n}`, input),
        factor,
      );
    return { inputColumns: columns, columns, sql };
  },
  columns: (size) => {
    const columns = ["amount", ...range(size - 2).map((n) => `measure_${n}`)];
    const items = (factor: number): string[] =>
      columns.slice(1).map((name) => `coalesce(${name}, ${factor}) as ${name}`);
    return {
      inputColumns: columns,
      columns,
      sql: (input, factor) => `select day, amount * ${factor} as amount,\n${items(factor).join(",\n")}\nfrom ${input}`,
    };
  },
};
