// The ROC and calibration curves.

import { fixed, number, percent } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Card } from "../ui/basics.js";
import { areaY, dot, line } from "../vendor/libraries.js";
import { Chart, MAIN, REFERENCE } from "./chart.js";

const shareAxis = (label) => ({ label, domain: [0, 1], tickFormat: percent, ticks: 5 });
const diagonal = () => line([[0, 0], [1, 1]], REFERENCE);

export function RocCurve({ evaluation, classes }) {
  const { roc_curve: curve, roc_auc: area } = evaluation;
  const options = () => ({
    x: shareAxis("False positive rate"),
    y: shareAxis("True positive rate"),
    marks: [
      areaY(curve, { x: ([x]) => x, y: ([, y]) => y, fill: MAIN, fillOpacity: 0.08 }),
      diagonal(),
      line(curve, { stroke: MAIN, strokeWidth: 2 }),
    ],
  });
  return html`<${Card} title="ROC curve"
    hint="Finding “${String(classes[1])}”, with an area of ${fixed(area)}. The dashed line is chance.">
    <${Chart} label="True against false positive rate" options=${options} />
  <//>`;
}

export function CalibrationCurve({ evaluation: { calibration_curve: bins }, classes }) {
  const place = { x: "predicted", y: "observed" };
  const title = (bin) =>
    `Claimed ${percent(bin.predicted)}, observed ${percent(bin.observed)}, weight ${number(bin.weight)}`;
  const options = () => ({
    x: shareAxis("Predicted probability"),
    y: shareAxis("Came true"),
    r: { range: [2.5, 9] },
    marks: [
      diagonal(),
      line(bins, { ...place, stroke: MAIN, strokeWidth: 2 }),
      dot(bins, { ...place, r: "weight", fill: MAIN, stroke: "var(--surface)", title }),
    ],
  });
  const subject = classes.length === 2 ? `“${classes[1]}”` : "the likeliest class";
  return html`<${Card} title="Calibration"
    hint="Of ${subject}. Honest probabilities lie on the dashed line; larger dots hold more rows.">
    <${Chart} label="Observed against predicted probability" options=${options} />
  <//>`;
}
