/** Small bars, without axes. */
export function Sparkline({ values, tone }: { values: number[]; tone: string }) {
  const most = Math.max(...values, 1);
  const bars = values.map((value, i) => (value > 0 ? `M${i + 0.5} 20v-${Math.max((20 * value) / most, 1).toFixed(1)}` : ""));
  return (
    <svg class="sparkline" viewBox={`0 0 ${values.length} 20`} preserveAspectRatio="none" aria-hidden="true">
      <path d={bars.join("")} style={{ stroke: `var(--${tone})` }} />
    </svg>
  );
}
