import { useTitle } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { DeleteModel, ImportButton } from "../model/actions.js";
import { modelColumns } from "../model/columns.js";
import { Empty, Heading } from "../ui/basics.js";
import { PagedTable, usePage } from "../ui/paged.js";

export function ModelsPage({ query }) {
  useTitle("Models");
  const page = usePage("v1/models", query);
  const deletion = (model) => html`<${DeleteModel} model=${model} onDeleted=${page.reload} quiet />`;
  const empty = html`<${Empty} title="No models yet">
    <p>Train one on a table of your own, or on a bundled example.</p>
    <a class="button primary" href="#/">Train a model</a>
  <//>`;
  return html`
    <${Heading} title="Models">
      ${page.data?.total > 1 && html`<a class="button" href="#/compare">Compare</a>`}
      <${ImportButton} />
    <//>
    <${PagedTable} from=${page} label="Models" empty=${empty}
      columns=${[...modelColumns, { cell: deletion, kind: "actions optional" }]} />`;
}
