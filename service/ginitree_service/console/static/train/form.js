// The choices for a training job, and the job as it runs.

import { submitting } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { Card, Failure } from "../ui/basics.js";
import { Field, Segments } from "../ui/fields.js";
import { isUnfinished, JobProgress } from "../ui/job-progress.js";
import { SchemaFields } from "../ui/schema-fields.js";
import { withTarget } from "./plan.js";

export const FORM_FIELDS = ["name", "class_order"];
const UP_FRONT = ["n_estimators", "max_depth"];

/** `schemas` is `{job, params}`: the properties of a training job, and of this kind's parameters. */
export function TrainForm({ dataset, schemas, plan, faults, job, starting, onChange, onSubmit }) {
  const bound = (name) => ({
    value: plan[name],
    error: faults.get(name),
    onChange: (value) => onChange({ ...plan, [name]: value }),
  });
  const params = (upFront) => {
    const chosen = Object.entries(schemas.params).filter(([name]) => UP_FRONT.includes(name) === upFront);
    return html`<${SchemaFields} schemas=${Object.fromEntries(chosen)} values=${plan.params}
      faults=${faults} onChange=${bound("params").onChange} />`;
  };
  const { columns } = dataset;
  const weights = columns.filter(({ name, type }) => type === "numeric" && name !== plan.target);
  const running = job && isUnfinished(job);

  return html`<${Card} title="Train a model">
    <form class="stack" onSubmit=${submitting(() => running || onSubmit())}>
      <${Field} label="Column to predict" options=${columns.map(({ name }) => name)} value=${plan.target}
        onChange=${(to) => onChange(withTarget(plan, columns.find(({ name }) => name === to)))} />
      <${Field} label="Task" options=${schemas.job.task.enum} ...${bound("task")} />
      ${plan.task === "ordinal" &&
      html`<${Field} label="Class order" hint="From lowest to highest, with commas between."
        ...${bound("class_order")} />`}
      <${Segments} label="Kind of model" options=${[["tree", "One tree"], ["forest", "Forest"]]}
        ...${bound("kind")} />
      <${Field} label="Model name" hint="A name that is in use gets a new version." ...${bound("name")} />
      ${params(true)}
      <details>
        <summary>More parameters</summary>
        <div class="stack">
          <${Field} label="Row weights" options=${[["", "none"], ...weights.map(({ name }) => name)]}
            hint=${schemas.job.weight.description} ...${bound("weight")} />
          ${params(false)}
        </div>
      </details>
      <div class="launch stack">
        <${Failure} error=${faults.get("")} />
        ${job?.status === "cancelled" && html`<p class="hint" role="status">Training was cancelled.</p>`}
        ${running
          ? html`<${JobProgress} job=${job} />`
          : html`<button class="primary" aria-busy=${starting}>Train</button>`}
      </div>
    </form>
  <//>`;
}
