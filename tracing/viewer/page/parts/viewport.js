// What part of an element is in view.

import { html, useLayoutEffect, useRef, useState } from "../base/libraries.js";
import { clamp, firstFrom, range } from "../base/lists.js";
import { state } from "../store/state.js";

/** An element's size and scroll position, kept up to date. */
export function useViewport() {
  const element = useRef();
  const [box, setBox] = useState({ top: 0, left: 0, width: 0, height: 0 });
  const measure = () => {
    if (!element.current) return;
    const { scrollTop: top, scrollLeft: left, clientWidth: width, clientHeight: height } = element.current;
    setBox({ top, left, width, height });
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(element.current);
    element.current.addEventListener("scroll", measure);
    measure();
    return () => observer.disconnect();
  }, []);
  return [element, box];
}

/** Which of `items` are in view. The scroll follows the selected item, or else the cursor. */
export function useVisible(element, box, items, height, heading, side = state.side) {
  const { selected, step } = state;
  // A live run's new steps do not pull the reader back to the cursor.
  useLayoutEffect(() => {
    const chosen = selected ? items.indexOf(selected) : -1;
    if (selected && selected.side !== side) return;
    const place = chosen < 0 ? Math.min(firstFrom(items, step), items.length - 1) : chosen;
    const view = element.current,
      room = view.clientHeight - heading,
      y = place * height;
    const needed = height * (chosen < 0 ? 4 : 1);
    if (y < view.scrollTop || y + needed > view.scrollTop + room)
      view.scrollTop = y - Math.floor(room / 5 / height) * height;
  }, [items[0]?.step, items.length > 0, state.filters, selected?.id, selected?.side, step, box.height]);
  const first = Math.max(0, Math.floor(box.top / height) - 1);
  return range(first, Math.min(items.length, first + Math.ceil(box.height / height) + 2));
}

const UNZOOMED = { zoom: 1, x: 0, y: 0 };

/** A picture of `frame` that can be zoomed and dragged. `draw` is given the way from its lengths to pixels. */
export function Zoomable({ frame, margin, label, draw }) {
  const [element, { width, height }] = useViewport(),
    [view, setView] = useState(UNZOOMED),
    dragged = useRef(0);
  const fit = Math.max(1e-300, Math.min((width - 2 * margin) / frame.width, (height - 2 * margin) / frame.height));
  const scale = fit * view.zoom;
  const point = ([x, y]) => [
    width / 2 + view.x + (x - frame.x - frame.width / 2) * scale,
    height / 2 + view.y + (y - frame.y - frame.height / 2) * scale,
  ];
  const zoomBy = (factor, x = 0, y = 0) =>
    setView((before) => {
      const zoom = clamp(before.zoom * factor, 1, 1000),
        by = zoom / before.zoom;
      return zoom === 1 ? UNZOOMED : { zoom, x: x + (before.x - x) * by, y: y + (before.y - y) * by };
    });
  const wheel = (event) => {
    if (element.current.closest(".scroller") && !event.ctrlKey && view.zoom === 1) return;
    event.preventDefault();
    const { left, top } = element.current.getBoundingClientRect();
    zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event.clientX - left - width / 2, event.clientY - top - height / 2);
  };
  const drag = ({ buttons, movementX, movementY }) => {
    if (!buttons || view.zoom === 1) return;
    dragged.current += Math.hypot(movementX, movementY);
    setView((before) => ({ ...before, x: before.x + movementX, y: before.y + movementY }));
  };
  return html`<div class="zoomable" ref=${element}>
    <svg class="picture" width=${width} height=${height} role="img" aria-label=${label} onWheel=${wheel} onPointerMove=${drag}
      onPointerDown=${() => {
        dragged.current = 0;
      }} onClickCapture=${(event) => dragged.current > 4 && event.stopPropagation()}>
      ${width > 0 && draw({ scale, point, width, height, zoom: view.zoom })}</svg>
    <div class="zoom">
      <button aria-label="zoom in" onClick=${() => zoomBy(2)}>+</button>
      ${
        view.zoom > 1 &&
        html`<button aria-label="zoom out" onClick=${() => zoomBy(0.5)}>−</button>
        <button onClick=${() => setView(UNZOOMED)}>Fit</button>`
      }
    </div></div>`;
}
