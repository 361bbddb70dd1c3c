// An extraction's tables, as files for the person's own spreadsheet program.
import { download, form, query } from "../shared/api.js";
import { useAction, useState } from "../shared/hooks.js";
import { Button, Choice, FileButton, html, Problem, Warnings } from "../shared/ui.js";
import { exact, number, t } from "../shared/words.js";
import { kindOf } from "./values.js";

// Where decimals have a comma, Excel expects semicolons between the cells.
const spanishCsv = exact(0.5).includes(",");

export function Downloads({ job }) {
  const [guard, error] = useAction();
  const [rowsFrom, setRowsFrom] = useState();
  const [added, setAdded] = useState();
  const route = (options) => `jobs/${job.id}/download?${query({ withText: true, keyed: true, spanishCsv, rowsFrom, ...options })}`;
  const getter = (label, path, more) => html`<${Button} onClick=${guard(() => download(path))} ...${more}>${label}<//>`;
  const addTo = guard(async (files, letIn = false) => {
    setAdded();
    const headers = await download(route({ letIn }), "POST", form({ files }));
    const [fresh, there, held, warnings] = ["Added", "Already-There", "Duplicates", "Warnings"].map((name) =>
      JSON.parse(headers.get(`X-Cotejar-${name}`)),
    );
    const status = t(
      `Records added: ${number(fresh)}. Messages that were there already: ${number(there)}.`,
      `Registros añadidos: ${number(fresh)}. Mensajes que ya estaban: ${number(there)}.`,
    );
    setAdded({ status, warnings, again: held > 0 && files });
  });
  const lists = Object.entries(job.result.fields).filter(([, one]) => kindOf(one) === "array");
  return html`<div class="line">
      ${getter(t("Excel with the messages", "Excel con los mensajes"), route({ format: "xlsx" }), { class: "primary" })}
      ${getter(t("Download Excel, records alone", "Descargar Excel, solo registros"), route({ format: "xlsx", withText: false }))}
      ${getter(t("Download CSV", "Descargar CSV"), route({ format: "csv" }))}
    </div>
    <div class="line small">
      <${FileButton}
        label=${t("Add to an earlier download", "Añadir a una descarga anterior")}
        accept=".xlsx,.csv"
        onFiles=${(files) => addTo([...files])}
      />
      ${getter(t("Download rejects", "Descargar rechazos"), route({ format: "xlsx", table: "rejects", keyed: false }))}
      ${getter(t("Export corrections", "Exportar correcciones"), `jobs/${job.id}/examples`)}
      ${job.result.learnt && getter(t("Download the reader", "Descargar el lector"), `jobs/${job.id}/reader`)}
      ${
        lists.length > 0 &&
        html`<${Choice}
          label=${t("A row for each", "Una fila por cada")}
          options=${[[undefined, t("Record", "Registro")], ...lists.map(([name]) => [name, name])]}
          value=${rowsFrom}
          onValue=${setRowsFrom}
        />`
      }
    </div>
    ${added && html`<p role="status">${added.status}</p><${Warnings} lines=${added.warnings} />`}
    ${
      added?.again &&
      html`<${Button} onClick=${() => addTo(added.again, true)}>
        ${t("They are other messages: add them too", "Son otros mensajes: añadirlos también")}
      <//>`
    }
    <${Problem} error=${error} />`;
}
