// Two model versions side by side.

import { get, getAll, path } from "../lib/api.js";
import { bytes, count, percent, signed } from "../lib/format.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { modelLink, refOf, setQuery } from "../lib/router.js";
import { METHODS, METRICS } from "../model/metrics.js";
import { Card, Empty, Heading, Loaded, Meter, Warnings } from "../ui/basics.js";
import { Select } from "../ui/fields.js";
import { Table } from "../ui/table.js";

const SIZES = [
  ["Kind", (model) => model.kind],
  ["Trees", (model) => count(model.trees)],
  ["Leaves", (model) => count(model.leaves)],
  ["Depth", (model) => count(model.depth)],
  ["Tests for a row, in each tree", (model) => count(model.expected_path_length)],
  ["Training rows", (model) => count(model.rows)],
  ["File size", (model) => bytes(model.file_bytes)],
];
const FEATURES_SHOWN = 15;

export function ComparePage({ query }) {
  useTitle("Compare");
  const all = useLoad((signal) => getAll("v1/models", "items", { signal }), []);
  return html`<${Loaded} from=${all}>
    ${({ items }) =>
      items.length < 2
        ? html`<${Empty} title="It takes two models to compare">
            <a class="button primary" href="#/">Train a model</a>
          <//>`
        : html`<${Choice} refs=${items.map(refOf)} query=${query} />`}
  <//>`;
}

function Choice({ refs, query: { a = refs[1], b = refs[0] } }) {
  const describe = async (ref, signal) => ({
    ...(await get(path`v1/models/${ref}`, { signal })),
    importance: (await get(path`v1/models/${ref}/importance`, { signal })).features,
  });
  const pair = useLoad((signal) => Promise.all([a, b].map((ref) => describe(ref, signal))), [a, b]);
  const options = [...new Set([...refs, a, b])];
  return html`
    <${Heading} title="Compare">
      <${Select} aria-label="First model" options=${options} value=${a} onChange=${(to) => setQuery({ a: to, b })} />
      with
      <${Select} aria-label="Second model" options=${options} value=${b} onChange=${(to) => setQuery({ a, b: to })} />
    <//>
    <${Loaded} from=${pair}>${(models) => html`<${Comparison} models=${models} />`}<//>`;
}

function Comparison({ models }) {
  const [a, b] = models;
  // Each row is a label, a function that describes a model, and perhaps a verdict.
  const table = (label, rows, last) => html`<${Table} label=${label} rows=${rows} columns=${[
    { cell: ([title]) => title },
    ...models.map((model) => ({
      title: html`<a href=${modelLink(refOf(model))}>${refOf(model)}</a>`,
      kind: "number",
      cell: ([, describe]) => describe(model),
    })),
    last && { title: last, kind: "number", cell: ([, , verdict]) => verdict },
  ]} />`;
  const quality = qualityRows(a, b);
  const params = paramRows(a, b);
  return html`
    <${Warnings} warnings=${cautions(a, b)} />
    <div class="cards">
      <${Card} title="Quality" hint="On rows that each model did not fit.">
        ${quality.length ? table("Quality", quality, "Change") : html`<p>Neither model was evaluated.</p>`}
      <//>
      <${Card} title="Size">${table("Size", SIZES)}<//>
      <${Card} title="Importance" hint="The leading features' shares.">
        ${table("Importance", importanceRows(models))}
      <//>
      <${Card} title="Parameters that differ">
        ${params.length ? table("Parameters", params) : html`<p class="hint">They are all the same.</p>`}
      <//>
    </div>`;
}

function cautions(a, b) {
  const methods = [a, b].map((model) => METHODS[model.evaluation?.method]);
  return [
    a.target !== b.target && "These models predict different columns.",
    a.dataset_id !== b.dataset_id && "They were scored on different datasets.",
    methods.every(Boolean) && methods[0] !== methods[1] &&
      `${refOf(a)} was scored ${methods[0]}, and ${refOf(b)} ${methods[1]}.`,
  ].filter(Boolean);
}

function qualityRows(a, b) {
  return METRICS.flatMap(({ name, label, format, higher }) => {
    const valueOf = (model) => model.evaluation?.[name] ?? null;
    const [before, after] = [valueOf(a), valueOf(b)];
    if (before === null && after === null) return [];
    const change = before === null || after === null ? 0 : after - before;
    const shows = format(Math.abs(change)) !== format(0);
    const verdict = change > 0 === higher ? "better" : "worse";
    const told = shows ? html`<span class=${verdict}>${signed(change, format)} ${verdict}</span>` : "–";
    return [[label, (model) => format(valueOf(model)), told]];
  });
}

function paramRows(a, b) {
  const valueOf = (model, name) => JSON.stringify(model.params[name]) ?? "–";
  return Object.keys({ ...a.params, ...b.params })
    .filter((name) => valueOf(a, name) !== valueOf(b, name))
    .map((name) => [html`<code>${name}</code>`, (model) => valueOf(model, name)]);
}

function importanceRows(models) {
  const ranked = models.flatMap((model) => model.importance).sort((x, y) => y.share - x.share);
  const names = [...new Set(ranked.map(({ name }) => name))].slice(0, FEATURES_SHOWN);
  return names.map((name) => [
    name,
    (model) => {
      const share = model.importance.find((feature) => feature.name === name)?.share;
      return html`${percent(share)} <${Meter} share=${Math.max(share / ranked[0].share || 0, 0)} />`;
    },
  ]);
}
