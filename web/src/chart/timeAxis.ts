import uPlot from "uplot";
import { clock, date } from "../format";
import { day } from "../query/time";
import { axis } from "./Plot";

/** The options of a chart whose x is time. */
export function timeOptions(utc: boolean): Pick<uPlot.Options, "ms" | "tzDate"> {
  return { ms: 1, tzDate: (millis) => (utc ? uPlot.tzDate(new Date(millis), "Etc/UTC") : new Date(millis)) };
}

export function timeAxis(utc: boolean): uPlot.Axis {
  const label = (at: number, apart: number) => (apart >= day || /^[0:.]+$/.test(clock(at, utc)) ? date(at, utc) : clock(at, utc, apart));
  return axis({ size: 24, space: 90, grid: { show: false }, values: (_plot, ticks, _axis, _space, apart) => ticks.map((at) => label(at, apart)) });
}
