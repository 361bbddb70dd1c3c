// A job: its progress, what can be done with it, and its results.
import { api } from "../shared/api.js";
import { Erase } from "../shared/erase.js";
import { useAction, usePolling, useRef, useState } from "../shared/hooks.js";
import { Button, html, Problem, Status, Tabs, Warnings } from "../shared/ui.js";
import { kindName, nameFieldsOf, t } from "../shared/words.js";
import { Audit } from "./audit.js";
import { useDownloads } from "./downloads.js";
import { Report } from "./report.js";
import { Rows, STATUS_OF } from "./rows.js";
import { ReadPile, Teach, useLesson } from "./teach.js";

const POLL_MS = 500;
const isActive = (job) => job.status === "queued" || job.status === "running";

function counts({ done, total, result: { saved, rejected, read_by: { reader, model } = {} } }) {
  return [
    t("{done} of {total} · saved: {saved} · rejected: {rejected}", { done, total, saved, rejected }),
    reader > 0 && model > 0 && t("by the reader: {reader}, by the model: {model}", { reader, model }),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Over the rejects of a taught reader, since each answer there teaches it more. */
function Review({ job, ...given }) {
  const [lesson] = useLesson(job, !isActive(job));
  return (
    lesson?.task.labels > 0 &&
    !isActive(job) &&
    html`<${ReadPile} isBrief job=${job} task=${lesson.task} ...${given} />`
  );
}

function Results({ job, place, go, offer, isTrial, refresh, setJob }) {
  const isHeld = job.status === "held";
  const [table, teach] = [
    ["table", t("Table")],
    ["teach", t("Teach")],
  ];
  const tabs = isHeld ? [teach, table] : [table, teach, ["audit", t("Audit")], ["calls", t("Details")]];
  const isKnown = tabs.some(([name]) => name === place.tab);
  const tab = isKnown ? place.tab : STATUS_OF[place.tab] || Object.keys(place).length ? "table" : tabs[0][0];
  const [readings, setReadings] = useState(0);
  function onJob(reading) {
    setJob(reading);
    setReadings(readings + 1);
    if (tab === "teach") go({});
  }
  const given = {
    job,
    place,
    go: (next) => go({ ...next, tab: next.tab ?? (isHeld ? "table" : null) }),
    offer,
    refresh,
    onJob,
  };
  return html`${!isTrial && html`<${Tabs} tabs=${tabs} value=${tab} onValue=${(name) => go({ tab: name })} />`}
    <div key=${`${tab} ${readings}`}>
      ${place.tab === "rejects" && job.result.reader && !isTrial && html`<${Review} ...${given} />`}
      ${tab === "calls" ? html`<${Report} id=${job.id} news=${job.calls} isOpen />` : html`<${{ table: Rows, teach: Teach, audit: Audit }[tab]} ...${given} />`}
    </div>`;
}

export function Job({ first, isTrial, ...given }) {
  const [job, setJob] = useState(first);
  nameFieldsOf(job.result?.schema);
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
  const [downloads, downloaded] = useDownloads(job);

  const isExtraction = job.kind === "extract";
  const hasStopped = ["failed", "cancelled"].includes(job.status);
  const isSpent = job.kind === "code" && job.status === "failed" && job.result && !job.result.error;
  const waiting = t("Waiting for the first answer. The embedded model may first have to be downloaded.");
  const unread = isExtraction && job.status === "failed" && job.result.pending > 0;
  return html`<div class="line small title">
      ${!isTrial && html`<h1 title=${job.name}>${(job.kind !== "plan" && job.name) || kindName(job.kind)}</h1>`}
      ${(isExtraction || job.status !== "done") && html`<${Status} status=${job.status} />`}
      <span class="quiet">${isExtraction && counts(job)}</span>
      ${isActive(job) && html`<${Button} onClick=${order("cancel")}>${t("Cancel")}<//>`}
      ${hasStopped && html`<${Button} class="primary" onClick=${order("resume")}>${isSpent ? t("Try again") : t("Go on")}<//>`}
      ${unread && html`<${Button} onClick=${() => given.go({ tab: "unread" })}>${t("Show which messages")}<//>`}
      ${!isTrial && job.status !== "held" && downloads}
      ${!isActive(job) && !isTrial && html`<${Erase} id=${job.id} onErased=${() => (location.hash = "runs")} />`}
    </div>
    ${
      (isActive(job) || (hasStopped && job.total)) &&
      html`<progress aria-label=${t("Progress")} ...${job.total && { max: job.total, value: job.done }} />`
    }
    ${job.status === "running" && !job.done && html`<p class="quiet">${waiting}</p>`}
    <${Problem} error=${outage ?? error ?? (isSpent ? t("No attempt gave an answer.") : job.error)} />
    <${Warnings}
      lines=${[...job.warnings, job.result?.drift, job.result?.unchecked_note, job.result?.learning?.message, ...((isTrial && job.result.advice) || [])]}
    />
    ${downloaded}
    ${
      isExtraction
        ? html`<${Results} job=${job} isTrial=${isTrial} refresh=${refresh} setJob=${update} ...${given} />`
        : html`<${Report} id=${job.id} result=${job.result} news=${`${job.done} ${job.status}`} />`
    }`;
}
