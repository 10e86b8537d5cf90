import { useEffect, useRef } from "preact/hooks";

/** The end of a list, which asks for more as it comes into view. Give it a new key for each page. */
export function More({ onReach }: { onReach: () => void }) {
  const ref = useRef<HTMLSpanElement>(null);
  const latest = useRef(onReach);
  latest.current = onReach;
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      latest.current();
    });
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return (
    <p class="list-end" role="status">
      <span ref={ref} class="lookahead" />
      Loading more…
    </p>
  );
}
