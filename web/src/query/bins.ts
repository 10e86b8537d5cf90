export interface Bins {
  /** Rising. A bin holds its lower edge and not its upper one; the first and last also hold all beyond them. */
  edges: number[];
  logarithmic: boolean;
}

const tidy = (x: number) => Number(x.toPrecision(12));

/** About 20 to 50 bins with round edges. least is the smallest value above 0. */
export function binsOf(min: number, max: number, least: number | null, whole: boolean): Bins {
  if (min >= 0 && least !== null && max / least > 200) {
    const high = Math.floor(Math.log10(max));
    const low = Math.max(Math.floor(Math.log10(least)), high - 9);
    // Renard's numbers are round and have nearly equal ratios. Unequal ones would put teeth into a smooth distribution.
    const marks = high - low > 4 ? [1, 1.6, 2.5, 4, 6.3] : [1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.3, 8];
    const all = Array.from({ length: high - low + 2 }, (_, i) => marks.map((mark) => tidy(mark * 10 ** (low + i))))
      .flat()
      .map((edge) => (whole ? Math.round(edge) : edge))
      .filter((edge, i, rounded) => edge !== rounded[i - 1]);
    const edges = all.slice(Math.max(all.findLastIndex((edge) => edge <= least), 0), all.findIndex((edge) => edge > max) + 1);
    return { edges: min < (edges[0] ?? 0) ? [0, ...edges] : edges, logarithmic: true };
  }
  // Edges must differ within their 12 digits.
  const rough = Math.max(max / 40 - min / 40, Math.max(Math.abs(min), Math.abs(max)) * 1e-10, whole || min === max ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((mark) => mark * power >= rough) ?? 10);
  const first = Math.floor(tidy(min / step));
  return { edges: Array.from({ length: Math.floor(tidy(max / step)) - first + 2 }, (_, i) => tidy((first + i) * step)), logarithmic: false };
}
