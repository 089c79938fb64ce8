// Spells of steps in which something was wrong with the system. Each is marked on the timeline and the lanes.

import { ownColour } from "../base/colours.js";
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

function partitionSpell({ groups, start, end, only }, last) {
  const scope = Object.entries(only)
    .map(([name, values]) => `${name} ${values.join("; ")}`)
    .join(", ");
  const sides = groups.map((names) =>
    names.length > 4 ? `${names.slice(0, 3).join(", ")} and ${number(names.length - 3)} more` : names.join(", "),
  );
  const known = new Map();
  return {
    kind: "partition",
    first: start,
    last: Math.min(last, (end ?? Infinity) - 1),
    begins: `partition: ${sides.join(" | ")} | any others${scope && ` (only for ${scope})`}`,
    ends: "the partition heals",
    /** The colour of an agent's lane meanwhile. */
    colourOf(name) {
      if (name === ENVIRONMENT) return null;
      if (!known.has(name))
        known.set(
          name,
          groups.findIndex((group) => group.some((pattern) => matchesName(name, pattern))),
        );
      return ownColour(known.get(name) < 0 ? groups.length : known.get(name));
    },
  };
}

/** Each has a `kind`, a `first` and `last` step, words for when it `begins` and `ends`, and `colourOf(agent)`. */
export function spellsOf({ overview }) {
  overview.spells ??= overview.partitions
    .map((partition) => partitionSpell(partition, overview.last))
    .filter(({ first, last }) => first <= last);
  return overview.spells;
}

export const spellsAt = (run, step) => spellsOf(run).filter(({ first, last }) => first <= step && step <= last);
