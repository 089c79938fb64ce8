// A model's space as shapes: the agents at their places, coloured by their watched state.

import { gist } from "../base/values.js";
import { tagOf } from "../base/words.js";
import { absentAt } from "../store/spells.js";
import { ENVIRONMENT } from "../store/state.js";
import { changeBy, scaleOf, shownAttribute } from "../store/watched.js";
import { layOutGraph } from "./graph.js";

/** Places for the agents of a graph, which has none of its own, and a line for each link. */
function network({ overview }) {
  if (!overview.network) {
    const names = [
      ...new Set([...overview.agents.filter((name) => name !== ENVIRONMENT), ...overview.space.links.flat()]),
    ];
    const numbers = new Map(names.map((name, n) => [name, n])),
      links = overview.space.links.map((ends) => ends.map((name) => numbers.get(name)));
    const { places } = layOutGraph({ agents: names.map(() => ({})), links });
    const lines = links.map((ends) => ({
      kind: "line",
      points: ends.map((end) => places[end]),
      colour: "grey",
      opacity: 0.5,
      size: 0.6,
    }));
    overview.network = { places: names.map((name, n) => [name, places[n]]), lines };
  }
  return overview.network;
}

/** What the space adds to the scene as a step opens: `shapes`, a `legend`, and for an area its `size` and `grid`. */
export function spaceAt(run, step) {
  const { space } = run.overview;
  if (!space) return { shapes: [] };
  const opening = (attribute, agent) => changeBy(run, attribute, agent, step, -1);
  const graph = space.kind === "graph" ? network(run) : null,
    absent = absentAt(run, step),
    attribute = shownAttribute(run);
  const places =
    graph?.places ??
    [...(run.held.states.get("position")?.keys() ?? [])].map((agent) => [
      agent,
      JSON.parse(opening("position", agent)?.value ?? "null"),
    ]);
  const marks = places
    .filter(([agent, at]) => at && absent.get(agent) !== "leave")
    .map(([agent, at]) => {
      const change = opening(attribute, agent);
      return {
        kind: "circle",
        at,
        agent,
        label: tagOf(agent),
        size: graph ? 12 : undefined,
        colour: change ? scaleOf(run, attribute).colourOf(change) : attribute ? "grey" : "blue",
        title: `${agent}${graph ? "" : `, at ${at.join(", ")}`}${change ? `: ${attribute} ${gist(change)}` : ""}`,
      };
    });
  const legend = attribute ? scaleOf(run, attribute).legend : [];
  if (graph) return { shapes: [...graph.lines, ...marks], legend };
  return { shapes: marks, legend, size: space.size, grid: space.kind === "grid" };
}
