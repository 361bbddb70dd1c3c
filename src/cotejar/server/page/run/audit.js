// A random sample of saved records, marked one at a time.
import { api } from "../shared/api.js";
import { useAction, useFocus, useKeys, useLatest, useLoaded, useRef, useState } from "../shared/hooks.js";
import { Button, html, Problem, Warnings } from "../shared/ui.js";
import { number, percent, t } from "../shared/words.js";
import { marksOfRecords, Message, Record } from "./evidence.js";

const DEALT = 30;

function Rate({ wrong, marked, errorRate, low, high }) {
  if (!marked) return null;
  const [count, rate, from, to] = [number(marked), ...[errorRate, low, high].map((share) => percent(share))];
  const moved = t(
    " Records marked wrong are now among the rejects.",
    " Los marcados como mal están ahora entre los rechazos.",
  );
  return [
    t(
      `Wrong: ${number(wrong)} of ${count}. Error rate ${rate}; with 95% confidence, between ${from} and ${to}.`,
      `Mal: ${number(wrong)} de ${count}. Tasa de error: ${rate}; con un 95 % de confianza, entre ${from} y ${to}.`,
    ),
    wrong > 0 && moved,
  ];
}

export function Audit({ job, refresh }) {
  const path = `jobs/${job.id}/audit`;
  const [audit, unloaded, setAudit] = useLoaded(() => api(path), []);
  const [chosen, setChosen] = useState(null);
  const [guard, error, setError] = useAction();
  const [focus, buttons, sending] = [useFocus(), useRef(), useRef(Promise.resolve())];
  // Marks that are on their way count already, so that a quick second key marks the next record.
  const [unsent, setUnsent] = useState({});
  const sample = audit?.sample.map((one, index) => ({ ...one, right: unsent[index] ?? one.right })) ?? [];
  const at = chosen ?? (sample.findIndex((one) => one.right === null) + 1 || sample.length + 1) - 1;
  const [one, latest] = [sample[at], useLatest(refresh)];

  function show(index) {
    setChosen(index);
    focus(() => buttons.current.querySelector("button") ?? buttons.current);
  }
  function mark(right) {
    if (!one) return;
    setUnsent((before) => ({ ...before, [at]: right }));
    show(null);
    sending.current = sending.current
      .then(async () => setAudit(await api(`${path}/${one.position}/${one.record}`, "PUT", { right })))
      .then(() => (setError(), latest.current()), setError)
      .finally(() => setUnsent(({ [at]: _, ...rest }) => rest));
  }
  const deal = guard(async () => {
    setAudit(await api(path, "POST", { size: DEALT }));
    show(null);
  });
  useKeys({ 1: () => mark(true), 2: () => mark(false) });

  if (job.status !== "done")
    return html`<p class="quiet">
      ${t("An audit needs a run that is done.", "Para auditar, hay que haber terminado.")}
    </p>`;
  // The second click of a double click would land on the next record.
  const choice = (label, right) =>
    html`<${Button}
      aria-pressed=${one.right === null ? null : one.right === right}
      onClick=${(event) => event.detail < 2 && mark(right)}
      >${label}<//
    >`;
  return html`<p class="quiet">
      ${t(
        "Mark a random sample of the saved records, to learn how many of them all are wrong. Mark every record dealt, or the rate may be biased.",
        "Marca una muestra al azar de los registros guardados para saber cuántos hay mal en total. Marca todos los de la muestra, o la tasa puede salir sesgada.",
      )}
    </p>
    <p role="status" class="rate"><${Rate} ...${audit} /></p>
    ${
      one &&
      html`<p>
          <strong>${t(`Record ${at + 1} of ${sample.length}`, `Registro ${at + 1} de ${sample.length}`)}</strong>
        </p>
        <article class="card pair">
          <${Message} id=${one.id} text=${one.text} marks=${marksOfRecords([one.saved])} />
          <${Record} record=${one.saved} fields=${job.result.fields} />
        </article>
        <${Warnings}
          lines=${[one.corrected && t("Its text has been put right since, and that answer stays.", "Este mensaje se ha arreglado después, y ese arreglo se queda.")]}
        />`
    }
    <div class="line" tabindex="-1" ref=${buttons}>
      ${one && [choice(t("Right (key 1)", "Bien (tecla 1)"), true), choice(t("Wrong (key 2)", "Mal (tecla 2)"), false)]}
      ${!one && audit?.left > 0 && html`<${Button} class="primary" onClick=${deal}>${t(`Deal ${DEALT} records`, `Sacar ${DEALT} registros`)}<//>`}
      ${at > 0 && html`<${Button} onClick=${() => show(at - 1)}>${t("Back", "Atrás")}<//>`}
    </div>
    <${Problem} error=${error ?? unloaded} />`;
}
