// Zooming and panning.

import { select, useLayoutEffect, useMemo, useRef, useState, zoom, zoomIdentity } from "../vendor/libraries.js";
import { CARD } from "./nodes.js";

const MARGIN = { left: 20, right: 48, y: 20 };
const LARGEST = 2;
const COMFORTABLE = 0.75;
/** Below this scale cards cannot be read. */
export const LEGIBLE = 0.4;

/**
 * Looks at `layout` through the element in `ref`, of `size`. `view` is `{x, y, k, kx}`: an offset,
 * the scale, and the scale across. A large tree is far taller than wide, so once its width fits,
 * zooming out shrinks only its height.
 */
export function useCamera(ref, size, layout, { wheel }) {
  const [transform, setTransform] = useState(zoomIdentity);
  const behaviour = useMemo(() => zoom().clickDistance(4).on("zoom", (event) => setTransform(event.transform)), []);
  const latest = useRef();
  latest.current = transform;

  const room = { width: size.width - MARGIN.left - MARGIN.right, height: size.height - 2 * MARGIN.y };
  const whole = Math.min(1.15, room.width / layout.width, room.height / layout.height);
  const leastAcross = Math.min(LEGIBLE, room.width / layout.width);
  behaviour
    .scaleExtent([Math.min(whole, LEGIBLE), LARGEST])
    .constrain((to) => (to.k < leastAcross ? at(MARGIN.left, to.y, to.k) : to))
    // Where the tree is only part of a page, the plain wheel must still scroll that page.
    .filter((event) => (event.type === "wheel" ? wheel || event.ctrlKey : !event.button));
  useLayoutEffect(() => void select(ref.current).call(behaviour).on("dblclick.zoom", null), []);

  function move(to) {
    latest.current = to;
    select(ref.current).call(behaviour.transform, to);
  }

  /** If the tree does not fit at the scale `least`, the height `middle` goes in the middle. */
  function fit(least = 0, middle) {
    const k = Math.max(whole, least);
    const spare = Math.max(0, room.width - layout.width * Math.max(k, leastAcross));
    move(at(MARGIN.left + spare / 2, size.height / 2 - (whole < least ? middle : layout.height / 2) * k, k));
  }

  /** Moves as little as it takes to show a card. From afar it zooms in on it. */
  function reveal({ x, y }) {
    const { k } = latest.current;
    if (k < LEGIBLE) {
      const centred = [size.width / 2 - (x + CARD.width / 2) * COMFORTABLE, size.height / 2 - y * COMFORTABLE];
      return move(at(Math.min(centred[0], MARGIN.left), centred[1], COMFORTABLE));
    }
    const reach = MARGIN.y + (CARD.height / 2) * k;
    const across = clamp(latest.current.x, MARGIN.left - x * k, size.width - MARGIN.right - (x + CARD.width) * k);
    move(at(across, clamp(latest.current.y, reach - y * k, size.height - reach - y * k), k));
  }

  return {
    view: { ...transform, kx: Math.max(transform.k, leastAcross) },
    fit: () => fit(),
    fitLegibly: ({ y }) => fit(COMFORTABLE, y),
    reveal,
    shift: (down) => move(latest.current.translate(0, down)),
    zoomBy: (factor) => select(ref.current).call(behaviour.scaleBy, factor),
  };
}

const at = (x, y, k) => zoomIdentity.translate(x, y).scale(k);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
