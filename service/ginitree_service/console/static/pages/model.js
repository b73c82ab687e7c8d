// One version of a model, and its tabs.

import { get, path, unlessGone } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { datasetLink, go, modelLink, refOf } from "../lib/router.js";
import { DeleteModel, ExportButton } from "../model/actions.js";
import { Aliases, sizeOf } from "../model/columns.js";
import { Overview } from "../model/overview.js";
import { Versions } from "../model/versions.js";
import { TryIt } from "../predict/try-it.js";
import { Explorer } from "../tree/explorer.js";
import { Heading, Loaded } from "../ui/basics.js";
import { nameOf } from "./datasets.js";

const TABS = new Map([
  ["overview", ["Overview", Overview]],
  ["tree", ["Tree", Explorer]],
  ["try", ["Try it", TryIt]],
  ["versions", ["Versions", Versions]],
]);

export function ModelPage({ id, tab, query }) {
  useTitle(id);
  const loading = useLoad(
    async (signal) => {
      const model = await get(path`v1/models/${id}`, { signal });
      const source = model.dataset_id;
      return { model, dataset: source && (await unlessGone(get(path`v1/datasets/${source}`, { signal }))) };
    },
    [id],
  );
  const open = TABS.has(tab) ? tab : "overview";
  const [, Tab] = TABS.get(open);
  return html`<${Loaded} from=${loading}>
    ${({ model, dataset }) => html`
      <${Heading} title=${refOf(model)} badges=${html`<${Aliases} model=${model} />`}
        facts=${factsOf(model, dataset)}>
        <${ExportButton} model=${model} />
        <${DeleteModel} model=${model} onDeleted=${() => go("#/models")} />
      <//>
      <nav class="tabs" aria-label="Model">
        ${[...TABS].map(
          ([to, [label]]) =>
            html`<a href=${modelLink(id, to)} aria-current=${to === open ? "page" : undefined}>${label}</a>`,
        )}
      </nav>
      <${Tab} key=${model.id} model=${model} dataset=${dataset} query=${query} onChange=${loading.reload} />`}
  <//>`;
}

function factsOf(model, dataset) {
  const absent = model.dataset_id ? "a deleted dataset" : "a table elsewhere";
  const source = dataset ? html`<a href=${datasetLink(dataset.id)}>${nameOf(dataset)}</a>` : absent;
  return [
    html`Predicts <strong>${model.target}</strong>`,
    sizeOf(model),
    html`${plural(model.rows, "row")} of ${source}`,
  ];
}
