// Ranks the fields and values that set one sample of rows apart from another.

import { member, numberOf, textOf, type Json, type JsonObject } from "../api/json";

export interface Sampled {
  event: JsonObject;
  weight: number;
}

/** A value of a field (null: the field is absent), or for a number of many values, one side of a bound. */
export type Trait = { value: Json } | { bound: number; sign: ">=" | "<" };

export interface Finding {
  trait: Trait;
  /** The shares of the selection's weight, and of the rest's, that have the trait. */
  inside: number;
  outside: number;
  /** From 0 to 1. It is 0 unless the trait is commoner in the selection than chance explains. */
  score: number;
}

export interface Difference {
  field: string;
  score: number;
  findings: Finding[];
}

const maxFindings = 4;
const minScore = 0.001;
/** A numeric field with more values than this is taken for an amount, and not a code. */
const maxCodes = 30;

function entropy(p: number): number {
  return p <= 0 || p >= 1 ? 0 : -p * Math.log2(p) - (1 - p) * Math.log2(1 - p);
}

/** Weights make a sample count for fewer rows than it has. */
function sizeOf(sample: Sampled[]): { total: number; effective: number } {
  const total = sample.reduce((sum, row) => sum + row.weight, 0);
  return { total, effective: total ** 2 / sample.reduce((sum, row) => sum + row.weight ** 2, 0) };
}

/** The fields that differ most come first. Those in skip are what the selection was made by. */
export function rank(inside: Sampled[], outside: Sampled[], skip: string[] = []): Difference[] {
  const [a, b] = [sizeOf(inside), sizeOf(outside)];
  if (!(a.total > 0 && b.total > 0)) return [];

  // The score is the Jensen-Shannon divergence of the two shares: the bits that the trait tells about a row's side. It favours 20% against 0%
  // over 55% against 35%. The gap is first narrowed by three standard errors, since of thousands of values some differ by chance.
  const weigh = (trait: Trait, weightInside: number, weightOutside: number): Finding => {
    const [p, q] = [weightInside / a.total, weightOutside / b.total];
    const pooled = (p * a.effective + q * b.effective) / (a.effective + b.effective);
    const sure = p - 3 * Math.sqrt(Math.max(pooled * (1 - pooled), 0) * (1 / a.effective + 1 / b.effective));
    return { trait, inside: p, outside: q, score: sure > q ? entropy((sure + q) / 2) - (entropy(sure) + entropy(q)) / 2 : 0 };
  };

  const tallies = new Map<string, Map<string, Tally>>();
  [inside, outside].forEach((sample, side) => {
    for (const { event, weight } of sample) {
      for (const field of Object.keys(event)) {
        const value = member(event, field);
        if (value === null) continue;
        const values = tallies.get(field) ?? new Map<string, Tally>();
        const tally = values.get(textOf(value)) ?? { value, inside: 0, outside: 0 };
        tally[side === 0 ? "inside" : "outside"] += weight;
        tallies.set(field, values.set(textOf(value), tally));
      }
    }
  });

  const differences: Difference[] = [];
  for (const [field, values] of tallies) {
    const all = [...values.values()];
    if (skip.includes(field) || isClock(field, all)) continue;
    const [hasInside, hasOutside] = [sum(all, "inside"), sum(all, "outside")];
    const isAmount = all.length > maxCodes && all.every((each) => typeof each.value === "number");
    const findings = isAmount ? split(all, weigh) : all.map((each) => weigh({ value: each.value }, each.inside, each.outside));
    if (hasInside / a.total < 0.9999 || hasOutside / b.total < 0.9999) findings.push(weigh({ value: null }, a.total - hasInside, b.total - hasOutside));
    // After the values that stand out come the commonest, which show what they took the place of.
    findings.sort((x, y) => y.score - x.score || y.inside + y.outside - x.inside - x.outside);
    const score = findings[0]?.score ?? 0;
    if (score >= minScore) differences.push({ field, score, findings: findings.slice(0, maxFindings) });
  }
  return differences.sort((x, y) => y.score - x.score || x.field.localeCompare(y.field));
}

interface Tally {
  value: Json;
  inside: number;
  outside: number;
}

function sum(tallies: Tally[], side: "inside" | "outside"): number {
  return tallies.reduce((total, each) => total + each[side], 0);
}

/** A copy of the event's time differs in any stretch of time, and explains nothing. */
function isClock(field: string, tallies: Tally[]): boolean {
  return /time|date|(^|[_.@])(ts?|at)$/i.test(field) && tallies.every(({ value }) => (numberOf(value) ?? 0) > 1e9 || /^\d{4}-\d\d-\d\d/.test(textOf(value)));
}

/** Finds the bound that best parts the samples, and gives both of its sides. Bounds have two digits, to be easy to read. */
function split(tallies: Tally[], weigh: (trait: Trait, inside: number, outside: number) => Finding): Finding[] {
  const sorted = tallies.map((each) => ({ ...each, x: numberOf(each.value) ?? 0 })).sort((p, q) => p.x - q.x);
  const [inside, outside] = [sum(sorted, "inside"), sum(sorted, "outside")];
  let [best, bestScore, next, belowInside, belowOutside] = [[] as Finding[], -1, 0, 0, 0];
  for (const bound of new Set(sorted.map(({ x }) => Number(x.toPrecision(2))))) {
    for (let each = sorted[next]; each && each.x < bound; each = sorted[++next]) {
      belowInside += each.inside;
      belowOutside += each.outside;
    }
    const sides = [weigh({ bound, sign: ">=" }, inside - belowInside, outside - belowOutside), weigh({ bound, sign: "<" }, belowInside, belowOutside)];
    const score = Math.max(...sides.map((side) => side.score));
    if (score > bestScore) [best, bestScore] = [sides, score];
  }
  return best;
}
