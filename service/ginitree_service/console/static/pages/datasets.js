import { path } from "../lib/api.js";
import { count, moment } from "../lib/format.js";
import { useTitle } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { datasetLink } from "../lib/router.js";
import { Empty, Heading } from "../ui/basics.js";
import { DeleteButton } from "../ui/dialogs.js";
import { PagedTable, usePage } from "../ui/paged.js";

export const nameOf = (dataset) => dataset.name || dataset.id;

export const DeleteDataset = ({ dataset, ...rest }) => html`
  <${DeleteButton} url=${path`v1/datasets/${dataset.id}`} name=${nameOf(dataset)} ...${rest}
    consequence="Its models go on predicting, but lose their split reports and partial dependence." />`;

export function DatasetsPage({ query }) {
  useTitle("Datasets");
  const page = usePage("v1/datasets", query);
  const columns = [
    { title: "Dataset", cell: (row) => html`<a href=${datasetLink(row.id)}>${nameOf(row)}</a>` },
    { title: "Rows", cell: (row) => count(row.rows), kind: "number" },
    { title: "Columns", cell: (row) => count(row.columns.length), kind: "number" },
    { title: "Uploaded", cell: (row) => moment(row.created_at), kind: "number optional" },
    {
      kind: "actions",
      cell: (row) => html`<${DeleteDataset} dataset=${row} onDeleted=${page.reload} quiet />`,
    },
  ];
  const empty = html`<${Empty} title="No datasets yet">
    <p>Every table that you upload is kept here, so you can train on it again.</p>
    <a class="button primary" href="#/">Upload a table</a>
  <//>`;
  return html`
    <${Heading} title="Datasets"><a class="button" href="#/">Upload</a><//>
    <${PagedTable} from=${page} label="Datasets" columns=${columns} empty=${empty} />`;
}
