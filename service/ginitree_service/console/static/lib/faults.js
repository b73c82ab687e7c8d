/**
 * Decides which field each of the API's complaints belongs beside.
 * Gives a Map from a field's name to the words; what fits no field is under "".
 * `mention(name)` is how a message would spell that field.
 */
export function placeFaults(error, names, mention = (name) => name) {
  const placed = new Map();
  const faults = error?.errors?.length ? error.errors : error ? [{ detail: error.message }] : [];
  for (const { field = "", detail } of faults) {
    const name =
      field.split(".").find((part) => names.includes(part)) ??
      firstMentioned(detail, names, mention) ??
      "";
    placed.set(name, placed.has(name) ? `${placed.get(name)} ${detail}` : detail);
  }
  return placed;
}

function firstMentioned(text, names, mention) {
  const places = names.map((name) => {
    const literal = mention(name).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return { name, at: text.search(new RegExp(`(?<!\\w)${literal}(?!(?<=\\w)\\w)`)) };
  });
  return places.filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at)[0]?.name;
}

/** How the API's messages spell a column. */
export const quoted = (name) =>
  name.includes("'") && !name.includes('"') ? `"${name}"` : `'${name.replaceAll("'", "\\'")}'`;
