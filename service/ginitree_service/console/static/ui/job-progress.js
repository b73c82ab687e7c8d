// A job as it runs.

import { get, path, post } from "../lib/api.js";
import { percent, words } from "../lib/format.js";
import { useAction, useLoad } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { Badge, Failure } from "./basics.js";

export const isUnfinished = (job) => job.status === "queued" || job.status === "running";

/** Follows a job until it ends. Without an id its data is null. */
export const useJob = (id) =>
  useLoad(async (signal) => (id ? get(path`v1/jobs/${id}`, { signal }) : null), [id], {
    repeat: isUnfinished,
  });

export const JobStatus = ({ job }) => html`<${Badge} kind=${job.status}>${words(job.status)}<//>`;

export function JobProgress({ job }) {
  const cancel = useAction(() => post(path`v1/jobs/${job.id}/cancel`));
  return html`<div class="progress row">
      <progress value=${job.progress} aria-label="Progress" />
      <span class="hint">${job.status === "queued" ? "Waiting" : percent(job.progress)}</span>
      <button type="button" onClick=${cancel.run}>Cancel</button>
    </div>
    <${Failure} error=${cancel.error} />`;
}
