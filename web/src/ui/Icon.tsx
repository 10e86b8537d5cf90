const paths = {
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10Zm3.6-1.4L14 14",
  clock: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12ZM8 5v3l2 1.5",
  down: "m4 6 4 4 4-4",
  left: "m10 4-4 4 4 4",
  right: "m6 4 4 4-4 4",
  close: "m4 4 8 8m0-8-8 8",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  check: "m3 8.5 3.5 3.5L13 4.5",
  refresh: "M13.5 8A5.5 5.5 0 1 1 12 4.2M12.5 1.5v3h-3",
  zoomIn: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10Zm3.6-1.4L14 14M5 7h4M7 5v4",
  zoomOut: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10Zm3.6-1.4L14 14M5 7h4",
  table: "M2 3h12v10H2ZM2 6.5h12M6.5 6.5V13",
  list: "M2 4h1m2.5 0H14M2 8h1m2.5 0H14M2 12h1m2.5 0H14",
  line: "m1.5 11.5 3.5-5 3 3L11 3l3.5 5",
  bars: "M2.5 13.5v-3m3.7 3v-11m3.6 11v-7m3.7 7v-2",
  pattern: "M2 4h3m2.5 0H14M2 8h7m2.5 0H14M2 12h3m2.5 0H11",
  live: "M8 9a1 1 0 1 0 0-2 1 1 0 0 0 0 2ZM4.5 4.5a5 5 0 0 0 0 7m7 0a5 5 0 0 0 0-7",
  trace: "M2 3.5h9M4.5 8H14M7 12.5h4.5",
  around: "M2 8h12M5.5 4.5 8 2l2.5 2.5m-5 7L8 14l2.5-2.5",
  different: "M8 1.5 9.6 6.4 14.5 8 9.6 9.6 8 14.5 6.4 9.6 1.5 8l4.9-1.6Z",
  code: "m5.5 4.5-4 3.5 4 3.5m5-7 4 3.5-4 3.5",
  copy: "M5.5 5.5h8v8h-8ZM2.5 10.5v-8h8",
  link: "m6.5 9.5 3-3M7 4.5l1.2-1.2a3.1 3.1 0 0 1 4.5 4.5L11.5 9M9 11.5l-1.2 1.2a3.1 3.1 0 0 1-4.5-4.5L4.5 7",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11",
  upload: "M8 10.5v-8M4.5 5.5 8 2l3.5 3.5M2.5 13.5h11",
  save: "M4 2h8v12l-4-3-4 3Z",
  play: "M4.5 3v10L13 8Z",
  pause: "M5.5 3v10m5-10v10",
  stop: "M4 4h8v8H4Z",
  column: "M2 3h12v10H2Zm4 0v10m4-10v10",
  group: "M2.5 2.5h4v4h-4Zm7 0h4v4h-4Zm-7 7h4v4h-4Zm7 0h4v4h-4Z",
  sort: "M5 2.5v11M2.5 11 5 13.5 7.5 11M11 13.5v-11M8.5 5 11 2.5 13.5 5",
  wrap: "M2 3.5h12M2 8h9.5a2.3 2.3 0 0 1 0 4.5H8.5M10 11l-1.5 1.5L10 14m-8-1.5h3.5",
  warning: "M8 2 1.5 13.5h13ZM8 6.5v3m0 2v.01",
  help: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12ZM6.2 6.5A1.8 1.8 0 1 1 8 8.3V9m0 2v.01",
  sun: "M8 10.8a2.8 2.8 0 1 0 0-5.6 2.8 2.8 0 0 0 0 5.6ZM8 1.5v1m0 11v1M1.5 8h1m11 0h1M3.4 3.4l.7.7m7.8 7.8.7.7m0-9.2-.7.7m-7.8 7.8-.7.7",
  moon: "M13.5 9.5a5.8 5.8 0 1 1-7-7 5 5 0 0 0 7 7Z",
  keyboard: "M1.5 4h13v8h-13ZM5 9.7h6M4.5 6.7h.01m2.3 0h.01m2.3 0h.01m2.3 0h.01",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}
