/** A word of a text, with the vector that it has there. */
export interface WordVector {
  spelling: string;
  vector: Float32Array;
}

export interface Embedding {
  vector: Float32Array;
  /** Only the default model gives these, because their weight in a relevance has been measured only for it. */
  words?: WordVector[];
}

/** Turns texts into vectors, in this machine's memory or at an endpoint. */
export interface Model {
  /** Changes whenever the same text might give another vector. */
  identity: unknown;
  /** For people. It holds no secret. */
  description: string;
  /** Set if it reads only the Latin script, and gives every other text much the same vector. */
  latinOnly: boolean;
  embed(texts: string[], signal: AbortSignal): Promise<Embedding[]>;
  close(): Promise<void>;
}

/** The model works, but will not take one of these texts. */
export class RefusedTextError extends Error {
  override name = "RefusedTextError";
}
