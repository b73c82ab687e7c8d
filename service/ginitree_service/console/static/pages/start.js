// The first page: bring a table, or go back to a recent model.

import { get } from "../lib/api.js";
import { useLoad, useTitle } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { modelColumns } from "../model/columns.js";
import { Upload } from "../train/upload.js";
import { Card, Failure } from "../ui/basics.js";
import { Table } from "../ui/table.js";

export function StartPage() {
  useTitle("Start");
  const recent = useLoad((signal) => get("v1/models", { query: { limit: 5 }, signal }), []);
  return html`<div class="start stack">
    <header>
      <h1>Grow a tree that you can read</h1>
      <p class="hint">Bring a table, choose what to predict, and see the reason for every split.</p>
    </header>
    <${Upload} />
    <${Failure} error=${recent.error} />
    ${recent.data?.total > 0 &&
    html`<${Card} title="Recent models" tools=${html`<a href="#/models">All models</a>`}>
      <${Table} label="Recent models" columns=${modelColumns} rows=${recent.data.items} />
    <//>`}
  </div>`;
}
