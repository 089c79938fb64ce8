// Okabe and Ito's colours, which stay apart for colour-blind readers. Their yellow is too pale.

export const COLOURS = new Map([
  ["blue", "#0072b2"],
  ["red", "#d55e00"],
  ["green", "#009e73"],
  ["pink", "#cc79a7"],
  ["orange", "#e69f00"],
  ["sky", "#56b4e9"],
  ["black", "#1c2430"],
  ["grey", "#8a94a3"],
  ["white", "#ffffff"],
]);
export const PALETTE = [...COLOURS.values()].slice(0, 6);
export const INK = COLOURS.get("black");
export const GREY = COLOURS.get("grey");
export const colourAt = (index) => PALETTE[index % PALETTE.length];

/** The palette, and then hues that never come round again. */
export const ownColour = (index) => PALETTE[index] ?? `hsl(${(index * 137.5) % 360} 55% ${34 + (index % 3) * 13}%)`;

const pen = document.createElement("canvas").getContext("2d");
const known = new Map(COLOURS);

/** A user's colour as #rrggbb, or null if it is none. */
export function paint(colour) {
  if (!known.has(colour)) {
    const valid = typeof colour === "string" && CSS.supports("color", colour);
    if (valid) pen.fillStyle = colour;
    known.set(colour, valid ? pen.fillStyle : null);
  }
  return known.get(colour);
}

/** Whether white text would be lost on it. */
export function isPale(hex) {
  const [red, green, blue] = [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 175;
}
