// How far a task's reader has come.
import { html, Table, Warnings } from "./ui.js";
import { fieldName, percent, t } from "./words.js";

function verdict(meter) {
  if (meter?.settled == null) return t("Too few to tell yet.");
  if (!meter.settled) return t("It is not yet sure of any record.");
  const [share, low, high] = [meter.settled, ...(meter.range ?? [])].map((one) => percent(one, 0));
  return low
    ? t("It would settle about {share} of the messages ({low} to {high}).", { share, low, high })
    : t("It would settle about {share} of the messages.", { share });
}

export const MeterLine = ({ meter }) => html`<span class="settled">${verdict(meter)}</span>`;

export function Meter({ task: { labels, meter, learning, error } }) {
  const fields = Object.entries(meter?.fields ?? {}).map(([name, right]) => [fieldName(name), percent(right, 0)]);
  const [tested, wrong] = [meter?.tested, Math.round(meter?.wrong * meter?.tested)];
  return html`<div class="meter">
    <p>
      <strong>${t("Messages taught: {labels}", { labels })}</strong>
      ${learning && html`<span class="quiet"> · ${t("learning…")}</span>`}
    </p>
    <meter value=${meter?.settled ?? 0} aria-label=${t("Share that it would settle")} />
    <p role="status">
      <${MeterLine} meter=${meter} />${" "}
      ${meter?.wrong != null && t("Tested on your answers, it saved {tested} records, and got {wrong} wrong.", { tested, wrong })}
    </p>
    <${Warnings} lines=${[error]} />
    ${
      (fields.length > 0 || meter?.notes.length > 0) &&
      html`<details>
        <summary>${t("How this is measured")}</summary>
        <p class="quiet">
          ${t("Each taught message was read by a reader that had not seen it. An audit of the run measures the pile itself.")}
        </p>
        <${Warnings} lines=${meter.notes} />
        ${fields.length > 0 && html`<${Table} headers=${[t("Field"), t("Right")]} rows=${fields} />`}
      </details>`
    }
  </div>`;
}
