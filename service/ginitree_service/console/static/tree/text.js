// SVG neither wraps nor cuts text, so it is measured here.

export const FONT = 'system-ui, "Segoe UI", Roboto, sans-serif';

const ruler = new OffscreenCanvas(0, 0).getContext("2d");

export function widthOf(text, size, weight = 400) {
  ruler.font = `${weight} ${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

/** The text, cut with an ellipsis if it is wider than `room`. */
export function fitted(text, room, size, weight) {
  if (widthOf(text, size, weight) <= room) return text;
  const letters = [...text.slice(0, room / 2)];
  while (letters.length && widthOf(`${letters.join("")}…`, size, weight) > room) letters.pop();
  return `${letters.join("").trimEnd()}…`;
}
