// A list that the API gives a page at a time.

import { get } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { setQuery } from "../lib/router.js";
import { Loaded } from "./basics.js";
import { Table } from "./table.js";

const PAGE = 25;

export const usePage = (url, { offset }, options) =>
  useLoad((signal) => get(url, { query: { offset, limit: PAGE }, signal }), [url, offset], options);

export const PagedTable = ({ from, label, columns, empty }) => html`
  <${Loaded} from=${from}>
    ${({ items, total, offset }) =>
      total === 0
        ? empty
        : html`<div class="card">
            <${Table} label=${label} columns=${columns} rows=${items} keyed />
            <${Pager} offset=${offset} total=${total} size=${PAGE}
              onMove=${(to) => setQuery({ offset: to || null })} />
          </div>`}
  <//>`;

export const Pager = ({ offset, total, size, onMove }) =>
  (offset > 0 || total > size) &&
  html`<nav class="pager row" aria-label="Pages">
    <span class="hint">
      ${count(Math.min(offset + 1, total))}–${count(Math.min(offset + size, total))} of ${count(total)}
    </span>
    <button type="button" disabled=${offset === 0} onClick=${() => onMove(Math.max(offset - size, 0))}>
      Previous
    </button>
    <button type="button" disabled=${offset + size >= total} onClick=${() => onMove(offset + size)}>
      Next
    </button>
  </nav>`;
