// A chart over steps, by uPlot. The time cursor is drawn on it, and a click moves it.

import { INK } from "../base/colours.js";
import { html, uPlot, useEffect, useLayoutEffect, useRef } from "../base/libraries.js";
import { largest, range } from "../base/lists.js";
import { number } from "../base/words.js";
import { goTo } from "../store/moving.js";
import { state } from "../store/state.js";
import { useViewport } from "./viewport.js";

/** With every digit that tells one tick from the next. */
function tick(value) {
  if (value == null) return "";
  const small = value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e15);
  return small
    ? Number(value.toPrecision(12)).toExponential()
    : value.toLocaleString("en", { maximumSignificantDigits: 14 });
}

const AXIS = {
  stroke: "#566070",
  grid: { stroke: "#eceff3", width: 1 },
  ticks: { show: false },
  font: "12px system-ui, sans-serif",
  values: (_, ticks) => ticks.map(tick),
};
const WHOLE_STEPS = range(0, 15).flatMap((power) => [1, 2, 5].map((times) => times * 10 ** power));

function heights(_, low, high) {
  const margin = (high - low) * 0.08 || Math.abs(high) * 0.1 || 1;
  return [low - margin, high + margin];
}

function drawCursor(chart) {
  const x = chart.valToPos(state.step, "x", true),
    { left, top, width, height } = chart.bbox;
  chart.ctx.fillStyle = INK;
  if (left <= x && x <= left + width) chart.ctx.fillRect(x - 1, top, 1.5 * devicePixelRatio, height);
}

/** `lines` have `steps`, `values`, a `label` and a `colour`, or none to be only an edge of one of `bands`. */
export function Chart({ lines, bands, last }) {
  const [element, box] = useViewport(),
    plot = useRef();
  useLayoutEffect(() => {
    if (!box.width) return undefined;
    const series = lines.map(({ label, colour, steps }) => ({
      label,
      stroke: colour ?? "transparent",
      width: 1.8,
      spanGaps: true,
      class: colour ? null : "edge",
      points: { show: Boolean(colour) && steps.length <= 30, size: 5, fill: colour },
      value: (_, value) => (value == null ? "" : String(value)),
    }));
    const size = (_, ticks) => 14 + 7.5 * Math.max(2, largest((ticks ?? []).map((text) => text.length)));
    const chart = new uPlot(
      {
        width: box.width,
        height: 150,
        hooks: { draw: [drawCursor] },
        bands,
        padding: [8, 22, 0, 0],
        scales: { x: { time: false, range: [0, Math.max(last, 1)] }, y: { range: heights } },
        cursor: { y: false, drag: { x: false } },
        axes: [
          { ...AXIS, size: 26, incrs: WHOLE_STEPS, space: 64 },
          { ...AXIS, size },
        ],
        series: [{ label: "step", value: (_, step) => (step == null ? "" : number(step)) }, ...series],
      },
      uPlot.join(lines.map(({ steps, values }) => [steps, values])),
      element.current,
    );
    chart.over.addEventListener("click", (event) => goTo(Math.round(chart.posToVal(event.offsetX, "x"))));
    plot.current = chart;
    return () => chart.destroy();
  }, [lines, box.width, last]);
  useEffect(() => {
    plot.current?.redraw(false);
  }, [state.step]);
  return html`<div class="chart" ref=${element}></div>`;
}
