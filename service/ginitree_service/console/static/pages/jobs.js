import { getFile, path } from "../lib/api.js";
import { duration, moment, words } from "../lib/format.js";
import { useAction, useTitle } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { datasetLink, go, jobLink, modelLink, refOf } from "../lib/router.js";
import { save } from "../lib/save.js";
import { Card, Empty, Failure, Heading, Loaded, Warnings } from "../ui/basics.js";
import { DeleteButton } from "../ui/dialogs.js";
import { isUnfinished, JobProgress, JobStatus, useJob } from "../ui/job-progress.js";
import { PagedTable, usePage } from "../ui/paged.js";

const titleOf = ({ type, request }) =>
  `${words(type)} ${request.name ?? request.model ?? request.target ?? ""}`.trim();

const timeTaken = (job) => job.started_at && job.finished_at && duration(job.started_at, job.finished_at);

const modelMade = (job) =>
  job.model_id && html`<a href=${modelLink(refOf(job.result))}>${refOf(job.result)}</a>`;

const DeleteJob = ({ job, ...rest }) =>
  !isUnfinished(job) &&
  html`<${DeleteButton} url=${path`v1/jobs/${job.id}`} name="the job “${titleOf(job)}”" ...${rest}
    consequence="Its result goes with it, but a model that it made stays." />`;

export function JobsPage({ query }) {
  useTitle("Jobs");
  const page = usePage("v1/jobs", query, { repeat: ({ items }) => items.some(isUnfinished) });
  const outcome = (job) =>
    isUnfinished(job) ? html`<${JobProgress} job=${job} />` : modelMade(job) || job.error;
  const columns = [
    { title: "Job", cell: (job) => html`<a href=${jobLink(job.id)}>${titleOf(job)}</a>` },
    { title: "Status", cell: (job) => html`<${JobStatus} job=${job} />` },
    { title: "Outcome", cell: outcome, kind: "optional" },
    { title: "Took", cell: timeTaken, kind: "number optional" },
    { title: "Created", cell: (job) => moment(job.created_at), kind: "number optional" },
    { kind: "actions", cell: (job) => html`<${DeleteJob} job=${job} onDeleted=${page.reload} quiet />` },
  ];
  const empty = html`<${Empty} title="No jobs yet">
    <p>Training runs in the background. Its progress shows here, as does work sent through the API.</p>
    <a class="button primary" href="#/">Train a model</a>
  <//>`;
  return html`
    <${Heading} title="Jobs" />
    <${PagedTable} from=${page} label="Jobs" columns=${columns} empty=${empty} />`;
}

export function JobPage({ id }) {
  return html`<${Loaded} from=${useJob(id)}>${(job) => html`<${Job} job=${job} />`}<//>`;
}

function Job({ job }) {
  useTitle(titleOf(job));
  const download = useAction(() => getFile(path`v1/jobs/${job.id}/download`).then(save));
  const dataset = job.dataset_id && html`<a href=${datasetLink(job.dataset_id)}>Dataset</a>`;
  const json = (title, value) => html`<${Card} title=${title}><pre>${JSON.stringify(value, null, 2)}</pre><//>`;
  return html`
    <${Heading} title=${titleOf(job)} badges=${html`<${JobStatus} job=${job} />`}
      facts=${[moment(job.created_at), timeTaken(job), dataset, modelMade(job)]}>
      ${job.result?.url && html`<button onClick=${download.run}>Download</button>`}
      <${DeleteJob} job=${job} onDeleted=${() => go("#/jobs")} />
    <//>
    ${isUnfinished(job) && html`<div class="card"><${JobProgress} job=${job} /></div>`}
    <${Failure} error=${job.error ?? download.error} />
    <${Warnings} warnings=${job.warnings} />
    <div class="cards">${json("Request", job.request)}${job.result && json("Result", job.result)}</div>`;
}
