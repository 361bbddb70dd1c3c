// A job: its progress, what can be done with it, and its results.
import { api } from "../shared/api.js";
import { useAction, usePolling, useRef, useState } from "../shared/hooks.js";
import { Button, counted, html, Problem, Tabs, Warnings } from "../shared/ui.js";
import { number, paid, statusName, t } from "../shared/words.js";
import { Audit } from "./audit.js";
import { Downloads } from "./downloads.js";
import { Erase } from "../shared/erase.js";
import { Report } from "./report.js";
import { Rows } from "./rows.js";
import { ReadPile, Teach, useLesson } from "./teach.js";

const POLL_MS = 500;
const isActive = (job) => job.status === "queued" || job.status === "running";

function counts({ done, total, result }) {
  const [at, all, saved, rejected] = [done, total, result.saved, result.rejected].map((count) => number(count));
  return t(
    `${at} of ${all} · saved: ${saved} · rejected: ${rejected}`,
    `${at} de ${all} · guardados: ${saved} · rechazados: ${rejected}`,
  );
}

function tabsOf(job, isTrial) {
  const { records, rejected, partly_saved, pending } = job.result;
  const isHeld = job.status === "held";
  return [
    !isTrial && isHeld && ["teach", t("Teach", "Enseñar")],
    ["records", counted(t("Records", "Registros"), records)],
    ["rejects", counted(t("Rejects", "Rechazos"), rejected + partly_saved)],
    pending > 0 && !isActive(job) && ["unread", counted(t("Unread", "Sin leer"), pending)],
    !isTrial && !isHeld && ["teach", t("Teach", "Enseñar")],
    !isTrial && !isHeld && ["audit", t("Audit", "Auditoría")],
    !isHeld && ["calls", t("Calls", "Llamadas")],
  ].filter(Boolean);
}

/** Under the rejects of a taught reader, since each answer there teaches it more. */
function Review({ job, ...given }) {
  const [lesson] = useLesson(job, !isActive(job));
  return lesson && !isActive(job) && html`<${ReadPile} job=${job} task=${lesson.task} ...${given} />`;
}

function Results({ job, place, go, offer, isTrial, refresh, setJob }) {
  const tabs = tabsOf(job, isTrial);
  const tab = place.tab ?? tabs[0][0];
  const [readings, setReadings] = useState(0);
  function onJob(reading) {
    setJob(reading);
    setReadings(readings + 1);
    if (tab === "teach") go({});
  }
  const given = { job, tab, place, go, offer, isTrial, refresh, onJob };
  const views = {
    teach: () => html`<${Teach} ...${given} />`,
    audit: () => html`<${Audit} ...${given} />`,
    calls: () => html`<${Report} id=${job.id} news=${job.calls} />`,
  };
  return html`<${Tabs} tabs=${tabs} value=${tab} onValue=${(name) => go({ tab: name })} />
    <div key=${`${tab} ${readings}`}>
      ${tab === "rejects" && job.result.reader && !isTrial && html`<${Review} ...${given} />`}
      ${Object.hasOwn(views, tab) ? views[tab]() : html`<${Rows} ...${given} />`}
    </div>`;
}

export function Job({ first, isTrial, ...given }) {
  const [job, setJob] = useState(first);
  const [outage, setOutage] = useState();
  const [guard, error] = useAction();
  const [path, asked] = [`jobs/${job.id}`, useRef(0)];
  const update = (now) => (asked.current++, setJob(now));
  async function refresh() {
    const mine = ++asked.current;
    await api(path).then((now) => mine === asked.current && (setJob(now), setOutage()), setOutage);
  }
  usePolling(isActive(job), POLL_MS, refresh);
  const order = (verb) => guard(async () => update(await api(`${path}/${verb}`, "POST")));

  const isExtraction = job.kind === "extract";
  const [isHeld, hasStopped] = [job.status === "held", ["failed", "cancelled"].includes(job.status)];
  const waiting = t(
    "Waiting for the first answer. The embedded model may first have to be downloaded.",
    "Esperando la primera respuesta. Puede que antes haya que descargar el modelo integrado.",
  );
  const { reader, model } = job.result?.read_by ?? {};
  const facts = [
    isExtraction && counts(job),
    reader > 0 &&
      t(
        `by the reader: ${number(reader)}, by the model: ${number(model)}`,
        `del lector: ${number(reader)}, del modelo: ${number(model)}`,
      ),
    !isHeld && paid(job),
  ];
  const unread = isExtraction && job.status === "failed" && job.result.pending > 0;
  return html`<section class="card">
      <div class="line small spread">
        <p>
          <strong role="status">${statusName(job.status)}</strong> · <span>${facts.filter(Boolean).join(" · ")}</span>
        </p>
        ${!isActive(job) && !isTrial && html`<${Erase} id=${job.id} onErased=${() => (location.hash = "runs")} />`}
      </div>
      ${
        (isActive(job) || (hasStopped && job.total)) &&
        html`<progress
          aria-label=${t("Progress", "Progreso")}
          ...${job.total && { max: job.total, value: job.done }}
        />`
      }
      ${job.status === "running" && !job.done && html`<p class="quiet">${waiting}</p>`}
      <${Problem} error=${outage ?? error ?? job.error} />
      <${Warnings}
        lines=${[...job.warnings, job.result?.drift, job.result?.learning?.message, ...((isTrial && job.result.advice) || [])]}
      />
      <div class="line">
        ${isActive(job) && html`<${Button} onClick=${order("cancel")}>${t("Cancel", "Cancelar")}<//>`}
        ${hasStopped && html`<${Button} class="primary" onClick=${order("resume")}>${t("Go on", "Continuar")}<//>`}
        ${unread && html`<${Button} onClick=${() => given.go({ tab: "unread" })}>${t("Show which messages", "Ver qué mensajes son")}<//>`}
      </div>
      ${isExtraction && !isTrial && !isHeld && html`<${Downloads} job=${job} />`}
    </section>
    ${
      isExtraction
        ? html`<${Results} job=${job} isTrial=${isTrial} refresh=${refresh} setJob=${update} ...${given} />`
        : html`<${Report} id=${job.id} result=${job.result} news=${`${job.done} ${job.status}`} />`
    }`;
}
