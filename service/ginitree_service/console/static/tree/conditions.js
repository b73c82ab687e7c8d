// Splits in plain words.

// Fifteen digits drop the noise of a midpoint, as in 2.4499999999999997, and nothing else.
const exact = new Intl.NumberFormat("en", { maximumSignificantDigits: 15 });
const rough = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 7,
  maximumFractionDigits: 1,
  roundingPriority: "morePrecision",
  roundingMode: "trunc",
});

/** A `brief` number may lose its last digits, and then says so with an ellipsis. */
export function thresholdOf({ threshold, threshold_date: date }, brief) {
  if (date) return date.replace(/(T00:00:00|:00)?Z$/, "").replace("T", " ");
  const whole = exact.format(threshold);
  const cut = rough.format(threshold);
  return brief && whole.length > cut.length + 3 ? `${cut}…` : whole;
}

/** "a, b or c", with at most `most` named. */
export function listed(labels, most = Infinity) {
  const named = labels.slice(0, most).map(String);
  const last = labels.length > most ? `${labels.length - most} more` : named.pop();
  return named.length ? `${named.join(", ")} or ${last}` : (last ?? "");
}

/** What the rows on one side of a split have in common, such as "is at most 2.45". `most` keeps it short. */
export function testOf(model, split, side, most) {
  const isLeft = side === "left";
  if (split.type === "numeric" && split.threshold === null) return isLeft ? "has a value" : "is missing";
  const gaps = takesGaps(model, split, side) ? ", or missing" : "";
  if (split.type === "numeric") {
    const [below, above] = split.threshold_date ? ["up to", "after"] : ["at most", "over"];
    return `is ${isLeft ? below : above} ${thresholdOf(split, most < Infinity)}${gaps}`;
  }
  const { left_categories: left, right_categories: right } = split;
  const [own, others] = isLeft ? [left, right] : [right, left];
  if (!own.length) return "is missing";
  if (!others.length) return "has a value";
  const negated = own.length > 3 && others.length < own.length;
  return `is ${negated ? "not " : ""}${listed(negated ? others : own, most)}${gaps}`;
}

/** Gaps are worth a mention only if the feature had some, and if they all go one way. */
const takesGaps = (model, split, side) =>
  split.missing === side &&
  ["learn", "impute"].includes(model.params.missing) &&
  model.features.find(({ name }) => name === split.feature).has_missing;

/** The condition that leads from a node's parent to it, as `{feature, test}`. */
export function conditionOf(model, node, most) {
  const { split, left } = node.parent;
  return { feature: split.feature, test: testOf(model, split, left === node.id ? "left" : "right", most) };
}
