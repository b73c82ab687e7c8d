import { html } from "../lib/html.js";

/**
 * Each column is `{title, cell, kind}`: `cell(row)` gives the content, and `kind` is its classes,
 * such as "number", or "optional" for one that narrow screens leave out.
 */
export function Table({ label, columns, rows, current, keyed }) {
  const shown = columns.filter(Boolean);
  return html`<div class="scroll">
    <table aria-label=${label}>
      <thead>
        <tr>${shown.map(({ title, kind }) => html`<th scope="col" class=${kind}>${title}</th>`)}</tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) => html`<tr key=${keyed ? row.id : undefined} aria-current=${current?.(row) || undefined}>
            ${shown.map(({ cell, kind }) => html`<td class=${kind}>${cell(row)}</td>`)}
          </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}
