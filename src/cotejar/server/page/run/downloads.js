// An extraction's tables, as files for the person's own spreadsheet program.
import { download, form, query } from "../shared/api.js";
import { useAction, useState } from "../shared/hooks.js";
import { Button, Choice, FileButton, html, Menu, Problem, Warnings } from "../shared/ui.js";
import { exact, number, t } from "../shared/words.js";
import { kindOf } from "./values.js";

// Where decimals have a comma, Excel expects semicolons between the cells.
const spanishCsv = exact(0.5).includes(",");

/** The menu, and what it has to tell. */
export function useDownloads(job) {
  const [guard, error] = useAction();
  const [rowsFrom, setRowsFrom] = useState();
  const [added, setAdded] = useState();
  if (job.kind !== "extract") return [];
  const route = (options) =>
    `jobs/${job.id}/download?${query({ withText: true, keyed: true, spanishCsv, rowsFrom, ...options })}`;
  const getter = (label, path) => html`<${Button} onClick=${guard(() => download(path))}>${label}<//>`;
  const addTo = guard(async (files, letIn = false) => {
    setAdded();
    const headers = await download(route({ letIn }), "POST", form({ files }));
    const [fresh, there, held, warnings] = ["Added", "Already-There", "Duplicates", "Warnings"].map((name) =>
      JSON.parse(headers.get(`X-Cotejar-${name}`)),
    );
    const status = t("Records added: {fresh}. Messages that were there already: {there}.", { fresh, there });
    setAdded({ status, warnings, again: held > 0 && files });
  });
  const lists = Object.entries(job.result.fields).filter(([, one]) => kindOf(one) === "array");
  const menu = html`<${Menu} class="primary" label=${t("Download")}>
    ${getter(t("Excel with the messages"), route({ format: "xlsx" }))}
    ${getter(t("Excel, records alone"), route({ format: "xlsx", withText: false }))}
    ${getter("CSV", route({ format: "csv" }))}
    ${getter(t("The rejects"), route({ format: "xlsx", table: "rejects", keyed: false }))}
    <${FileButton}
      label=${t("Add to an earlier download…")}
      accept=".xlsx,.csv"
      onFiles=${(files) => addTo([...files])}
    />
    <hr />
    ${getter(t("The corrections"), `jobs/${job.id}/examples`)}
    ${job.result.learnt && getter(t("The reader"), `jobs/${job.id}/reader`)}
    ${
      lists.length > 0 &&
      html`<${Choice}
        label=${t("A row for each")}
        options=${[[undefined, t("Record")], ...lists.map(([name]) => [name, name])]}
        value=${rowsFrom}
        onValue=${setRowsFrom}
      />`
    }
  <//>`;
  const told = html`${
      added &&
      html`<p role="status">${added.status}</p>
        <${Warnings} lines=${added.warnings} />`
    }
    ${
      added?.again &&
      html`<${Button} onClick=${() => addTo(added.again, true)}> ${t("They are other messages: add them too")} <//>`
    } <${Problem} error=${error} />`;
  return [menu, told];
}
