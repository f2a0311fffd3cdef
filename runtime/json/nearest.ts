import { distance } from "fastest-levenshtein";

const fold = (name: string): string => name.slice(0, 100).toLowerCase().replace(/[_-]/g, "");

/** The candidate that `name` is most likely a slip for, if any is close. */
export function nearest(name: string, candidates: Iterable<string>): string | undefined {
  const wanted = fold(name);
  let best: string | undefined;
  let bestScore = Math.max(2, wanted.length / 2.5) + 0.01;
  for (const candidate of candidates) {
    const folded = fold(candidate);
    const contained =
      Math.min(folded.length, wanted.length) > 2 && (folded.includes(wanted) || wanted.includes(folded));
    const score = Math.min(distance(wanted, folded), contained ? 2 : Infinity);
    // A name with every letter changed is no slip.
    if (score < bestScore && score < Math.max(folded.length, wanted.length, 2)) {
      best = candidate;
      bestScore = score;
    }
  }
  return best;
}

/** A short code, as of a country or a currency, is a letter away from many that mean something else. */
export function didYouMeanValue(value: string, options: string[]): string {
  return didYouMean(value, value.length > 3 ? options : options.filter((option) => fold(option) === fold(value)));
}

/** ` Did you mean "x"?`, or nothing. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const best = nearest(name, candidates);
  return best === undefined ? "" : ` Did you mean "${best}"?`;
}
