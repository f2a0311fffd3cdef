// Cuts bytes where their content says, and not at fixed offsets, so that an edit changes only the blocks that it touches.
// Changing these numbers breaks nothing that is stored: new blocks would just not match the old.

export const MIN_BLOCK_BYTES = 16 * 1024;
export const MAX_BLOCK_BYTES = 128 * 1024;
/** Fifteen bits: past the least size, a cut comes every 32 KiB on average. */
const CUT_MASK = 0xfffe_0000;

/** A well-mixed number for each byte, for a Gear rolling hash. */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => {
  const mixed = Math.imul(byte + 1, 0x9e37_79b1);
  return Math.imul(mixed ^ (mixed >>> 15), 0x85eb_ca6b) ^ (mixed >>> 13);
});

export function* blocksOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length;) {
    const last = Math.min(bytes.length, start + MAX_BLOCK_BYTES);
    let end = Math.min(last, start + MIN_BLOCK_BYTES);
    for (let hash = -1; end < last && (hash & CUT_MASK) !== 0; end++) hash = ((hash << 1) + GEAR[bytes[end]!]!) | 0;
    yield bytes.subarray(start, end);
    start = end;
  }
}
