// Arrows, in pixels.

import { html } from "../base/libraries.js";

/** An arrowhead whose tip is at (x, y), pointing along (dx, dy). */
export function arrowhead(x, y, dx, dy, size) {
  const length = Math.hypot(dx, dy) || 1,
    ux = (dx / length) * size,
    uy = (dy / length) * size;
  return `M${x},${y}L${x - ux - uy * 0.45},${y - uy + ux * 0.45}L${x - ux + uy * 0.45},${y - uy - ux * 0.45}Z`;
}

/**
 * An arrow between two marks, with `radii`. It bends to its left, so that a link's two directions lie apart.
 * The nearer the marks, the more it bends, and between marks in one place it is a loop.
 */
export function Curve({ from, to, radii, width, head, colour, dashed, opacity, title }) {
  const dx = to[0] - from[0],
    dy = to[1] - from[1],
    length = Math.hypot(dx, dy),
    radius = Math.max(...radii);
  const size = Math.min(head, Math.max(3, length / 3, radius * 0.7));
  let path, tip, way;
  if (length < radius / 2 + 0.5) {
    const [x, y] = to,
      near = radius * 0.7,
      far = radius + size * 2.5;
    [tip, way] = [
      [x + near, y - near],
      [-0.5, 1],
    ];
    path = `M${x - near},${y - near}C${x - far},${y - far - near} ${x + far},${y - far - near} ${tip}`;
  } else {
    const cramped = length < radii[0] + radii[1] + 1.5 * size;
    const bow = cramped ? (radius + size * 1.5) / length : 1 / 9;
    const bend = [(from[0] + to[0]) / 2 + dy * bow, (from[1] + to[1]) / 2 - dx * bow];
    const towardsBend = ([x, y], by) => {
      const share = Math.min(1, by / Math.hypot(bend[0] - x, bend[1] - y));
      return [x + (bend[0] - x) * share, y + (bend[1] - y) * share];
    };
    [tip, way] = [towardsBend(to, radii[1]), [to[0] - bend[0], to[1] - bend[1]]];
    path = `M${towardsBend(from, radii[0])}Q${bend} ${towardsBend(to, radii[1] + size * 0.8)}`;
  }
  return html`<g class="curve">${title && html`<title>${title}</title>`}
    <path d=${path} fill="none" stroke=${colour} stroke-opacity=${opacity} stroke-width=${Math.min(width, size / 3)}
      stroke-dasharray=${dashed ? "5 4" : null} />
    <path d=${arrowhead(...tip, ...way, size)} fill=${colour} fill-opacity=${opacity} /></g>`;
}
