// Reads PDL, the schema language of DataHub's metadata model, as far as the sandbox's model needs.

export type Annotations = Record<string, unknown>;

/** A primitive or a full name, or a type that is built from others. */
export type PdlType = string | { array: PdlType } | { map: PdlType } | { union: [key: string | undefined, PdlType][] };

export interface PdlField {
  name: string;
  type: PdlType;
  /** Whether it may be absent: it is optional, or has a default. */
  optional: boolean;
  annotations: Annotations;
}

export type Declaration = { annotations: Annotations } & (
  | { kind: "record"; includes: string[]; fields: PdlField[] }
  | { kind: "enum"; symbols: string[] }
  | { kind: "typeref"; type: PdlType }
);

export const PRIMITIVES: ReadonlySet<string> = new Set("string int long float double boolean bytes null".split(" "));

/** Comments, strings, names and numbers, then single marks. Commas count as white space. */
const TOKEN = /\/\*.*?\*\/|\/\/[^\n]*|"(?:[^"\\]|\\.)*"|(?:`[^`]*`|[\w.+-])+|[^\s,]/gs;

class Parser {
  readonly declarations = new Map<string, Declaration>();
  readonly #tokens: string[];
  readonly #imports = new Map<string, string>();
  #namespace = "";
  #at = 0;

  constructor(source: string) {
    this.#tokens = (source.match(TOKEN) ?? []).filter((token) => !/^\/[*/]/.test(token));
    if (this.#accept("namespace")) this.#namespace = this.#next();
    if (this.#accept("package")) this.#next();
    while (this.#accept("import")) {
      const name = this.#next();
      this.#imports.set(name.slice(name.lastIndexOf(".") + 1), name);
    }
    this.#type();
  }

  #next(): string {
    const token = this.#tokens[this.#at++];
    if (token === undefined) throw new Error("The schema ends too early.");
    return token.replaceAll("`", "");
  }

  #accept(token: string): boolean {
    const found = this.#tokens[this.#at] === token;
    if (found) this.#at += 1;
    return found;
  }

  #expect(token: string): void {
    if (!this.#accept(token)) throw new Error(`Expected ${token}, but found ${this.#next()}.`);
  }

  #until<Item>(end: string, item: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.#accept(end)) items.push(item());
    return items;
  }

  #json(): unknown {
    if (this.#accept("[")) return this.#until("]", () => this.#json());
    if (!this.#accept("{")) return this.#next().replace(/^"(.*)"$/s, "$1");
    const member = (): [string, unknown] => {
      const key = String(this.#json());
      this.#expect(":");
      return [key, this.#json()];
    };
    return Object.fromEntries(this.#until("}", member));
  }

  /** Scalars are kept as text, so a flag is "true" or "false". */
  #annotations(): Annotations {
    const annotations: Annotations = {};
    while (this.#accept("@")) annotations[this.#next()] = this.#accept("=") ? this.#json() : "true";
    return annotations;
  }

  #fullName(name: string): string {
    if (PRIMITIVES.has(name) || name.includes(".")) return name;
    return this.#imports.get(name) ?? `${this.#namespace}.${name}`;
  }

  #field(): PdlField {
    const [annotations, name] = [this.#annotations(), this.#next()];
    this.#expect(":");
    const [optional, type, defaulted] = [this.#accept("optional"), this.#type(), this.#accept("=")];
    if (defaulted) this.#json();
    return { name, type, optional: optional || defaulted, annotations };
  }

  #member(): [string | undefined, PdlType] {
    this.#annotations();
    if (this.#tokens[this.#at + 1] !== ":") return [undefined, this.#type()];
    const alias = this.#next();
    this.#expect(":");
    return [alias, this.#type()];
  }

  #declaration(keyword: string, annotations: Annotations): Declaration {
    if (keyword === "fixed") {
      this.#next();
      return { kind: "typeref", type: "bytes", annotations };
    }
    if (keyword === "typeref") {
      this.#expect("=");
      return { kind: "typeref", type: this.#type(), annotations };
    }
    const includes = this.#accept("includes") ? this.#until("{", () => String(this.#type())) : undefined;
    if (!includes) this.#expect("{");
    if (keyword === "record") {
      return { kind: "record", includes: includes ?? [], fields: this.#until("}", () => this.#field()), annotations };
    }
    return { kind: "enum", symbols: this.#until("}", () => this.#annotations() && this.#next()), annotations };
  }

  #type(): PdlType {
    const [annotations, word] = [this.#annotations(), this.#next()];
    if (["record", "enum", "typeref", "fixed"].includes(word)) {
      const name = `${this.#namespace}.${this.#next()}`;
      this.declarations.set(name, this.#declaration(word, annotations));
      return name;
    }
    if (!["array", "map", "union"].includes(word)) return this.#fullName(word);
    this.#expect("[");
    const members = this.#until("]", () => this.#member());
    const last = members.at(-1)?.[1] ?? "null";
    return word === "union" ? { union: members } : word === "map" ? { map: last } : { array: last };
  }
}

/** Every type that one file declares, by its full name. */
export function parsePdl(source: string): Map<string, Declaration> {
  return new Parser(source).declarations;
}
