// A tree from too far away to read: a handful of paths, however many nodes it has.

import { classColour, LEADING } from "../lib/colours.js";
import { html } from "../lib/html.js";
import { useMemo } from "../vendor/libraries.js";
import { edgeWidth } from "./marks.js";
import { CARD } from "./nodes.js";

const edgeLine = ({ x, y, from }) => `M${from.x + CARD.width},${from.y}L${x},${y}`;
const cardLine = ({ x, y }) => `M${x},${y}h${CARD.width}`;

/** One path for each group of places. */
const merged = (places, groupOf, draw) =>
  [...Map.groupBy(places, groupOf)].map(([group, members]) => [group, members.map(draw).join("")]);

export function Outline({ model: { classes }, layout, root, lit, scale }) {
  const { edges, cards } = useMemo(() => {
    const places = [...layout.places.values()];
    const colourOf = ({ node }) => (classes ? classColour(classes, classes.indexOf(node.prediction)) : LEADING);
    return {
      edges: merged(places.slice(1), ({ node }) => Math.ceil(edgeWidth(node, root) / 4), edgeLine),
      cards: merged(places, colourOf, cardLine),
    };
  }, [layout]);
  const way = [...lit].map((node) => layout.places.get(node));
  const thickness = Math.max(1.5, CARD.height * scale);
  return html`<g class="outline" aria-hidden="true">
    ${edges.map(([width, d]) => html`<path d=${d} stroke="var(--edge)" stroke-width=${width} />`)}
    ${cards.map(([colour, d]) => html`<path d=${d} stroke=${colour} stroke-width=${thickness} />`)}
    <path stroke="var(--ink)" stroke-width="2"
      d=${way.map((place) => (place.from ? edgeLine(place) : "") + cardLine(place)).join("")} />
  </g>`;
}
