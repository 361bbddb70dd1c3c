// How far a task's reader has come.
import { html, Table, Warnings } from "./ui.js";
import { number, percent, t } from "./words.js";

function verdict({ settled, wrong, tested }) {
  if (!settled || !tested) return t("It is not yet sure of any record.", "Aún no está seguro de ningún registro.");
  const [share, errors] = [percent(settled, 0), `${number(Math.round(wrong * tested))} (${percent(wrong, 0)})`];
  return t(
    `It would settle about ${share} of the messages. Tested on your answers, it saved ${number(tested)} records, and got ${errors} wrong.`,
    `Resolvería cerca del ${share} de los mensajes. Probado con tus respuestas, guardó ${number(tested)} registros, y falló en ${errors}.`,
  );
}

export function Meter({ task: { labels, meter, learning, error } }) {
  const fields = Object.entries(meter?.fields ?? {}).map(([name, right]) => [name, percent(right, 0)]);
  return html`<div class="meter">
    <p>
      <strong>${t(`Messages taught: ${number(labels)}`, `Mensajes enseñados: ${number(labels)}`)}</strong>
      ${learning && html`<span class="quiet"> · ${t("learning…", "aprendiendo…")}</span>`}
    </p>
    <meter value=${meter?.settled ?? 0} aria-label=${t("Share that it would settle", "Parte que resolvería")} />
    <p role="status">
      ${meter?.settled == null ? t("Too few to tell yet.", "Aún son pocos para saberlo.") : verdict(meter)}
    </p>
    <${Warnings} lines=${[error]} />
    ${
      (fields.length > 0 || meter?.notes.length > 0) &&
      html`<details>
        <summary>${t("How this is measured", "Cómo se mide")}</summary>
        <p class="quiet">
          ${t(
            "Each taught message was read by a reader that had not seen it. An audit of the run measures the pile itself.",
            "Cada mensaje enseñado lo leyó un lector que no lo había visto. Una auditoría mide el montón en sí.",
          )}
        </p>
        <${Warnings} lines=${meter.notes} />
        ${fields.length > 0 && html`<${Table} headers=${[t("Field", "Campo"), t("Right", "Aciertos")]} rows=${fields} />`}
      </details>`
    }
  </div>`;
}
