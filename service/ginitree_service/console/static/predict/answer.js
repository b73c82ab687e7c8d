// A prediction, its reasons, and the same call as code.

import { Shap } from "../charts/shap.js";
import { number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { storedKey } from "../lib/key.js";
import { go, modelLink, refOf } from "../lib/router.js";
import { TreeCanvas } from "../tree/canvas.js";
import { layOut, lineage, useNodes } from "../tree/nodes.js";
import { Card, Loaded, Warnings } from "../ui/basics.js";
import { Segments } from "../ui/fields.js";
import { Shares } from "../ui/shares.js";
import { useMemo, useRef, useState } from "../vendor/libraries.js";
import { curlCall, pythonCall } from "./snippets.js";

export function Answer({ model, explanation, row, values }) {
  const { classes, predictions, probabilities, paths, warnings } = explanation;
  return html`<div class="stack">
    <${Warnings} warnings=${warnings} />
    <section class="card prediction" aria-label="Prediction">
      <div>
        <p class="hint">Predicted ${model.target}</p>
        <output>${classes ? String(predictions[0]) : number(predictions[0])}</output>
      </div>
      ${classes && html`<${Shares} classes=${classes} weights=${probabilities[0]} />`}
    </section>
    ${paths && html`<${Path} model=${model} ...${paths[0]} />`}
    <${Shap} explanation=${explanation} values=${values} />
    <${Code} model=${model} row=${row} />
  </div>`;
}

function Path({ model, steps, leaf }) {
  const linkTo = (id) => modelLink(refOf(model), "tree", { node: id });
  return html`<${Card} title="Path through the tree" tools=${html`<a href=${linkTo(leaf)}>Open this leaf</a>`}>
    <ol class="trail" aria-label="Tests">
      ${steps.map(({ node, text }) => html`<li><a class="cut" href=${linkTo(node)} title=${text}>${text}</a></li>`)}
    </ol>
    <${Loaded} from=${useNodes(model, 0)}>
      ${(nodes) => html`<${LitTree} model=${model} nodes=${nodes} leaf=${nodes[leaf]}
        onSelect=${(node) => go(linkTo(node.id))} />`}
    <//>
  <//>`;
}

function LitTree({ model, nodes, leaf, onSelect }) {
  const layout = useMemo(() => layOut(nodes[0], new Set(lineage(leaf))), [leaf]);
  return html`<div class="tree inset">
    <${TreeCanvas} model=${model} nodes=${nodes} layout=${layout} selected=${leaf} scene=${layout} onSelect=${onSelect} />
  </div>`;
}

function Code({ model, row }) {
  const [language, setLanguage] = useState("curl");
  const [copied, setCopied] = useState();
  const block = useRef();
  const call = { base: new URL(".", location).href, ref: refOf(model), row, needsKey: Boolean(storedKey()) };
  const code = language === "curl" ? curlCall(call) : pythonCall(call);
  function copy() {
    // The newer clipboard interface is absent on plain HTTP, which a private network often has.
    getSelection().selectAllChildren(block.current);
    if (document.execCommand("copy")) setCopied(code);
  }
  const tools = html`
    <${Segments} label="Language" options=${[["curl", "curl"], ["python", "Python"]]} value=${language} onChange=${setLanguage} />
    <button onClick=${copy}>${copied === code ? "Copied" : "Copy"}</button>`;
  return html`<${Card} title="The same call" tools=${tools}><pre ref=${block}>${code}</pre><//>`;
}
