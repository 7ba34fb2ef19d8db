/** A signature is the signs of a vector's first 384 dimensions. */
export const SIGNATURE_BYTES = 48;

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number);
  return sum;
}

/** The sum of some vectors of one size, each times its weight. */
export function combine(...terms: [weight: number, vector: Float32Array][]): Float32Array {
  const sum = new Float32Array(terms[0]?.[1].length ?? 0);
  for (const [weight, vector] of terms)
    for (let at = 0; at < sum.length; at++) (sum[at] as number) += weight * (vector[at] as number);
  return sum;
}

export function normalise(vector: Float32Array): Float32Array {
  return combine([1 / (Math.sqrt(dot(vector, vector)) || 1), vector]);
}

export function meanOf(vectors: Float32Array[]): Float32Array {
  return combine(...vectors.map((vector): [number, Float32Array] => [1 / vectors.length, vector]));
}

/** One byte for each dimension. It keeps the vector's direction, and not its length. */
export function quantise(vector: Float32Array): Uint8Array {
  const scale = 127 / (vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1);
  return new Uint8Array(Int8Array.from(vector, (value) => Math.round(value * scale)).buffer);
}

const signed = (bytes: Uint8Array): Int8Array => new Int8Array(bytes.buffer, bytes.byteOffset, bytes.length);

export function dequantise(bytes: Uint8Array): Float32Array {
  return normalise(new Float32Array(signed(bytes)));
}

/** Gives the cosine between a question and a quantised vector, both taken from `centre` as their origin. */
export function cosineFrom(centre: Float32Array, question: Float32Array): (bytes: Uint8Array) => number {
  const direction = normalise(combine([1, question], [-1, centre]));
  const [offset, centreSquared] = [dot(direction, centre), dot(centre, centre)];
  return (bytes) => {
    const vector = signed(bytes);
    // Declared by destructuring, these would each be boxed at every step.
    let squared = 0;
    let along = 0;
    let central = 0;
    for (let at = 0; at < direction.length; at++) {
      const value = vector[at] as number;
      squared += value * value;
      along += value * (direction[at] as number);
      central += value * (centre[at] as number);
    }
    const length = Math.sqrt(squared);
    return (along / length - offset) / Math.sqrt(1 - (2 * central) / length + centreSquared) || 0;
  };
}

export function signatureOf(vector: Float32Array): Uint8Array {
  const signature = new Uint8Array(SIGNATURE_BYTES);
  for (let at = 0; at < Math.min(vector.length, SIGNATURE_BYTES * 8); at++)
    if ((vector[at] as number) > 0) (signature[at >> 3] as number) |= 1 << (at & 7);
  return signature;
}
