// Okabe and Ito's palette, which people with any common colour blindness can tell apart.

const CLASS_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"];
const RUNNERS_UP = ["#6b7785", "#98a4b1"];

export const LEADING = CLASS_COLOURS[0];

/** Whether each class can have a colour of its own. */
export const hasOwnColours = (classes) => classes.length <= CLASS_COLOURS.length;

export const classColour = (classes, k) => (hasOwnColours(classes) ? CLASS_COLOURS[k] : LEADING);

/**
 * The parts of a bar of class shares, as `{label, share, start, colour}`. With too many classes to
 * tell apart by colour they go largest first, and only the leading one is coloured.
 */
export function shareSegments(classes, weights) {
  const total = weights.reduce((a, b) => a + b, 0);
  const parts = weights
    .map((weight, k) => ({ label: classes[k], share: weight / total, colour: CLASS_COLOURS[k] }))
    .filter(({ share }) => share > 0);
  if (!hasOwnColours(classes)) {
    parts.sort((a, b) => b.share - a.share);
    parts.forEach((part, rank) => (part.colour = rank ? RUNNERS_UP[rank % 2] : LEADING));
  }
  let end = 0;
  return parts.map((part) => ({ ...part, start: (end += part.share) - part.share }));
}
