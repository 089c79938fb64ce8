// Spells of steps in which something was wrong with the system. Each is marked on the timeline and the lanes.

import { GREY, INK, ownColour } from "../base/colours.js";
import { number } from "../base/words.js";
import { ENVIRONMENT } from "./state.js";

function matchesName(name, pattern) {
  if (!pattern.includes("*")) return name === pattern;
  const source = pattern
    .replace(/[.+^${}()|\\]/g, "\\$&")
    .replaceAll("[!", "[^")
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  try {
    return new RegExp(`^${source}$`, "s").test(name);
  } catch {
    return name === pattern;
  }
}

function partitionSpell({ groups: given, start, end, within, only }, last) {
  // The run's record does not say who fell into which of a number of groups.
  const groups = Array.isArray(given) ? given : [];
  const scope = Object.entries(only)
    .map(([name, values]) => `${name} ${values.join("; ")}`)
    .join(", ");
  const sides = groups.map((names) =>
    names.length > 4 ? `${names.slice(0, 3).join(", ")} and ${number(names.length - 3)} more` : names.join(", "),
  );
  const known = new Map();
  return {
    kind: "partition",
    first: Math.max(start, within[0] ?? 0),
    last: Math.min(last, (end ?? Infinity) - 1, (within[1] ?? Infinity) - 1),
    begins: `partition: ${groups.length ? `${sides.join(" | ")} | any others` : `${given} groups, drawn by the seed`}${scope && ` (only for ${scope})`}`,
    ends: "the partition heals",
    /** The colour of an agent's lane meanwhile. */
    colourOf(name) {
      if (name === ENVIRONMENT) return null;
      if (!groups.length) return GREY;
      if (!known.has(name))
        known.set(
          name,
          groups.findIndex((group) => group.some((pattern) => matchesName(name, pattern))),
        );
      return ownColour(known.get(name) < 0 ? groups.length : known.get(name));
    },
  };
}

function crashSpell({ agent, start, end }, last) {
  return {
    kind: "crash",
    agent,
    first: start,
    last: Math.min(last, (end ?? Infinity) - 1),
    begins: `${agent} crashes`,
    ends: `${agent} is no longer down`,
    colourOf: (name) => (name === agent ? INK : null),
  };
}

/** Each has a `kind`, a `first` and `last` step, words for when it `begins` and `ends`, and `colourOf(agent)`. */
export function spellsOf({ overview }) {
  overview.spells ??= [
    ...overview.partitions.map((partition) => partitionSpell(partition, overview.last)),
    ...overview.absences.filter(({ kind }) => kind === "crash").map((crash) => crashSpell(crash, overview.last)),
  ].filter(({ first, last }) => first <= last);
  return overview.spells;
}

/** Why each agent that is absent in a step is so: "crash" or "leave". */
export function absentAt({ overview }, step) {
  const absences = overview.absences.filter(({ start, end }) => start <= step && step < (end ?? Infinity));
  return new Map(absences.map(({ agent, kind }) => [agent, kind]));
}

export const spellsAt = (run, step) => spellsOf(run).filter(({ first, last }) => first <= step && step <= last);
