// Who talks to whom, laid out by d3-force.

import { GREY, INK, ownColour } from "../base/colours.js";
import { d3, html, useMemo } from "../base/libraries.js";
import { clamp, grouped, largest, least } from "../base/lists.js";
import { counted, number, shortNames } from "../base/words.js";
import { Curve } from "../parts/arrows.js";
import { Zoomable } from "../parts/viewport.js";
import { state, toggleAgent } from "../store/state.js";

const LINK = 30,
  NAMED = 40;

/** Agents in the order of a walk that stays within a community while it can, so that neighbours start near each other. */
function walkOrder(agents, links) {
  const neighbours = agents.map(() => []),
    seen = new Set();
  for (const [a, b] of links) {
    neighbours[a].push(b);
    neighbours[b].push(a);
  }
  for (const start of agents.keys()) {
    const near = [start],
      far = [];
    while (near.length || far.length) {
      const at = near.pop() ?? far.pop();
      if (seen.has(at)) continue;
      seen.add(at);
      for (const next of neighbours[at].toReversed())
        (agents[next].community === agents[at].community ? near : far).push(next);
    }
  }
  return [...seen];
}

export function layOutGraph({ agents, links }) {
  const nodes = agents.map(() => ({})),
    order = walkOrder(agents, links);
  const radius = Math.min((LINK * agents.length) / (2 * Math.PI), LINK * Math.sqrt(agents.length));
  for (const [turn, at] of order.entries()) {
    const angle = (2 * Math.PI * turn) / order.length;
    Object.assign(nodes[at], { x: radius * Math.cos(angle), y: radius * Math.sin(angle) });
  }
  const pairs = grouped(
    links.filter(([a, b]) => a !== b),
    ([a, b]) => Math.min(a, b) * agents.length + Math.max(a, b),
  );
  const edges = [...pairs.values()].map(([[source, target]]) => ({
    source,
    target,
    within: agents[source].community === agents[target].community,
  }));
  const degrees = agents.map(() => 0);
  for (const { source, target } of edges) for (const end of [source, target]) degrees[end]++;
  const loosely = agents.length > NAMED ? 0.06 : 0.6;
  const pull = ({ source, target, within }) =>
    (within ? 1 : loosely) / Math.min(degrees[source.index], degrees[target.index]);
  d3.forceSimulation(nodes)
    .stop()
    .alphaDecay(0.04)
    .force("links", d3.forceLink(edges).distance(LINK).strength(pull))
    .force("apart", d3.forceManyBody().strength(-40).theta(1.1))
    .force("x", d3.forceX().strength(0.03))
    .force("y", d3.forceY().strength(0.045))
    .tick(170);
  const [xs, ys] = [nodes.map(({ x }) => x), nodes.map(({ y }) => y)];
  const [width, height] = [xs, ys].map((along) => largest(along) - least(along) + LINK);
  return {
    places: nodes.map(({ x, y }) => [x, y]),
    frame: { x: least(xs) - LINK / 2, y: least(ys) - LINK / 2, width, height },
  };
}

export function Graph({ span }) {
  const { agents, links } = span,
    chosen = agents.findIndex(({ agent }) => agent === state.filters.agent);
  span.layout ??= layOutGraph(span);
  const { places, frame } = span.layout,
    short = useMemo(
      () =>
        shortNames(
          agents.map(({ agent }) => agent),
          16,
        ),
      [span],
    );
  const most = largest(links.map(([, , count]) => count)),
    central = largest(agents.map(({ betweenness }) => betweenness));
  const colourOf = (at) => (agents[at].community == null ? GREY : ownColour(agents[at].community));
  const draw = (to) => {
    const points = places.map(to.point),
      base = clamp(to.scale * LINK * 0.17, 2, 9);
    const radii = agents.map(({ betweenness }) => base * (1 + (central ? Math.sqrt(betweenness / central) : 0) * 0.8));
    const inView = points.filter(([x, y]) => x > 0 && y > 0 && x < to.width && y < to.height).length;
    const faint = clamp(Math.sqrt((150 * to.zoom) / links.length), 0.2, 1);
    return html`${links.map(([a, b, count]) => {
      const own = a === chosen || b === chosen,
        within = agents[a].community === agents[b].community;
      return html`<${Curve} from=${points[a]} to=${points[b]} radii=${[radii[a] + 1, radii[b] + 1]} head=${Math.max(3, base * 1.2)}
          width=${0.7 + (2 * count * faint) / most} colour=${own ? INK : within ? colourOf(a) : GREY}
          opacity=${own ? 1 : faint * (0.5 + (0.4 * count) / most)} title="${agents[a].agent} → ${agents[b].agent}: ${number(count)}" />`;
    })}
      ${agents.map(
        (
          { agent, community, betweenness },
          at,
        ) => html`<g class="agent ${at === chosen ? "chosen" : ""}" data-agent=${agent} onClick=${() => toggleAgent(agent)}>
        <title>${agent}: community ${community ?? "none"}, betweenness ${number(betweenness)}</title>
        <circle cx=${points[at][0]} cy=${points[at][1]} r=${radii[at]} fill=${colourOf(at)} /></g>`,
      )}
      ${agents.map(
        ({ agent }, at) =>
          (inView <= NAMED || at === chosen) &&
          html`
        <text class="beside" x=${points[at][0]} y=${points[at][1] - radii[at] - 8}>${short.get(agent)}</text>`,
      )}`;
  };
  const some = links.length < span.all_links;
  return html`<h3>${counted(agents.length, "agent")} and ${some ? `the busiest ${number(links.length)} of ` : ""}${counted(span.all_links, "link")}</h3>
    <div id="graph" class=${agents.length > NAMED ? "large" : ""}>
      ${useMemo(() => html`<${Zoomable} frame=${frame} margin=${20} label="who talks to whom" draw=${draw} />`, [span, chosen])}</div>
    <p class="quiet">Colour is community, and size is betweenness${span.estimated ? ", which is estimated" : ""}.
      ${agents.length > NAMED && " Zoom in or point at an agent for its name."}</p>`;
}
