// One message with what became of it.
import { api } from "../shared/api.js";
import { useAction, useFocus, useRef, useState } from "../shared/hooks.js";
import { Button, html, Problem, Warnings } from "../shared/ui.js";
import { originsOf, t } from "../shared/words.js";
import { Editor, startOf } from "./editor.js";
import { marksOfObjections, marksOfRecords, Message, Reasons, Record } from "./evidence.js";

export function Card({ job, row, onChange }) {
  // Until a person opens or closes the form, it is open for what needs one.
  const [asked, setAsked] = useState();
  const [guard, error] = useAction();
  const [focus, card] = [useFocus(), useRef()];
  const isHeld = row.rejections.some((one) => one.reason === "duplicate");
  const isEditing = asked ?? (!row.corrected && !isHeld && (row.rejections.length > 0 || Boolean(row.failure)));

  function close() {
    setAsked(false);
    focus(() => card.current.querySelector("button"));
  }
  const changed = (now) => (setAsked(), onChange(now));
  const undo = guard(async () => changed(await api(`jobs/${job.id}/rows/${row.position}/correction`, "DELETE")));
  const letIn = guard(async () => changed(await api(`jobs/${job.id}/rows/${row.position}/let-in`, "POST")));

  const notes = html`${originsOf(row).map((origin) => html`<p class="badge">${origin}</p>`)}
    <${Reasons} row=${row} />
    <${Warnings} lines=${[row.status === "pending" && (row.failure ?? t("Not read yet.", "Aún sin leer."))]} />`;
  return html`<article class="card pair" tabindex="-1" ref=${card} data-position=${row.position}>
    ${
      isEditing
        ? html`<${Editor}
            job=${job}
            row=${row}
            start=${startOf(row)}
            focusOn=${asked && "field"}
            above=${notes}
            onSaved=${changed}
            onCancel=${close}
          />`
        : html`<${Message}
              id=${row.id}
              text=${row.text}
              marks=${[...marksOfObjections(row.rejections), ...marksOfRecords(row.records)]}
            />
            <div>
              ${notes} ${row.records.map((record) => html`<${Record} record=${record} fields=${job.result.fields} />`)}
              <div class="line small">
                ${isHeld && html`<${Button} onClick=${letIn}>${t("It is another: let it in", "Es otro: admitirlo")}<//>`}
                <${Button} onClick=${() => setAsked(true)}>${t("Correct", "Corregir")}<//>
                ${row.corrected && html`<${Button} onClick=${undo}>${t("Undo", "Deshacer")}<//>`}
              </div>
              <${Problem} error=${error} />
            </div>`
    }
  </article>`;
}
