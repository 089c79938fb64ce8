// Agents' watched state, and the colours that stand for its values.

import { GREY, ownColour, PALETTE, paint } from "../base/colours.js";
import { byName, firstFrom, largest, least } from "../base/lists.js";
import { brief, parseExact } from "../base/values.js";
import { clip, number } from "../base/words.js";
import { state } from "./state.js";

const MOST_CATEGORIES = 12;

export const attributesOf = ({ held }) => [...held.states.keys()].filter((name) => name !== "position").sort(byName);

/** The attribute that lanes and marks are coloured by, if the run has any. */
export function shownAttribute(run) {
  return run.held.states.has(state.choices.attribute) ? state.choices.attribute : attributesOf(run)[0];
}

/** The change that gave an agent's attribute the value that it had after a round. */
export function changeBy({ held }, attribute, agent, step, round) {
  const changes = held.states.get(attribute)?.get(agent) ?? [];
  let place = firstFrom(changes, step + 1) - 1;
  // The value that an agent joins with holds from the start of that step.
  while (changes[place]?.step === step && changes[place].round > round && changes[place].cause != null) place--;
  return changes[place];
}

function makeScale(attribute, changes) {
  const texts = [...new Set(changes.map(({ value }) => value))].sort(byName),
    numbers = texts.map(Number).filter(Number.isFinite);
  const says = (value) => `${attribute} ${clip(brief(parseExact(value), 1), 30)}`;
  if (texts.length > PALETTE.length && numbers.length >= texts.length - 1) {
    const [low, high] = [least(numbers), largest(numbers)];
    const shade = (value) =>
      Number.isFinite(value) ? `hsl(202 85% ${Math.round(82 - (62 * (value - low)) / (high - low))}%)` : GREY;
    return {
      colourOf: ({ value }) => shade(Number(value)),
      legend: [low, high].map((end) => [says(String(end)), shade(end)]),
    };
  }
  // Values that all name colours are drawn in them.
  const named = texts.map((text) => paint(String(parseExact(text))));
  const colours = new Map(texts.map((text, n) => [text, named.every(Boolean) ? named[n] : ownColour(n)]));
  const legend = [...colours].slice(0, MOST_CATEGORIES).map(([value, colour]) => [says(value), colour]);
  if (texts.length > MOST_CATEGORIES)
    legend.push([`and ${number(texts.length - MOST_CATEGORIES)} more values`, "white"]);
  return { colourOf: ({ value }) => colours.get(value), legend };
}

/** A colour for each of a few values, or shades for a range of numbers. Two runs share one scale. */
export function scaleOf({ held }, attribute) {
  const both = state.runs.map((run) => run.held);
  if (held.scale?.attribute !== attribute || held.scale.both.some((each, n) => each !== both[n])) {
    const changes = both.flatMap(({ states }) => [...(states.get(attribute)?.values() ?? [])].flat());
    held.scale = { attribute, both, ...makeScale(attribute, changes) };
  }
  return held.scale;
}
