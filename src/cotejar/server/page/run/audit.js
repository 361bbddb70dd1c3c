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
  const moved = t(" Records marked wrong are now among the rejects.");
  return [
    t("Wrong: {wrong} of {count}. Error rate {rate}; with 95% confidence, between {from} and {to}.", {
      wrong,
      count,
      rate,
      from,
      to,
    }),
    wrong > 0 && moved,
  ];
}

export function Audit({ job, refresh }) {
  const path = `jobs/${job.id}/audit`;
  const [audit, unloaded, setAudit] = useLoaded(() => api(path), []);
  const [chosen, setChosen] = useState(null);
  const [guard, error] = useAction();
  const [focus, buttons, sending] = [useFocus(), useRef(), useRef(Promise.resolve())];
  // Marks that are on their way count already, so that a quick second key marks the next record.
  const [unsent, setUnsent] = useState({});
  // So do those that could not be saved, each with its error, until they are sent again.
  const [failed, setFailed] = useState({});
  const sample =
    audit?.sample.map((one, index) => ({ ...one, right: unsent[index] ?? failed[index]?.right ?? one.right })) ?? [];
  const at = chosen ?? (sample.findIndex((one) => one.right === null) + 1 || sample.length + 1) - 1;
  const [one, latest] = [sample[at], useLatest(refresh)];

  function show(index) {
    setChosen(index);
    focus(() => buttons.current.querySelector("button") ?? buttons.current);
  }
  function send(index, right) {
    const { position, record } = sample[index];
    setUnsent((before) => ({ ...before, [index]: right }));
    sending.current = sending.current
      .then(async () => setAudit(await api(`${path}/${position}/${record}`, "PUT", { right })))
      .then(
        () => (setFailed(({ [index]: _, ...rest }) => rest), latest.current()),
        (error) => setFailed((before) => ({ ...before, [index]: { right, error } })),
      )
      .finally(() => setUnsent(({ [index]: _, ...rest }) => rest));
  }
  const mark = (right) => one && (send(at, right), show(null));
  function unsaved([index, { right, error }]) {
    const [place, cause] = [Number(index) + 1, error.message];
    return html`<div class="line small">
      <${Problem} error=${t("The mark on record {place} was not saved. {cause}", { place, cause })} />
      <${Button} onClick=${() => send(index, right)}>${t("Send it again")}<//>
    </div>`;
  }
  const deal = guard(async () => {
    setAudit(await api(path, "POST", { size: DEALT }));
    show(null);
  });
  useKeys({ 1: () => mark(true), 2: () => mark(false) });

  if (job.status !== "done") return html`<p class="quiet">${t("An audit needs a run that is done.")}</p>`;
  // The second click of a double click would land on the next record.
  const choice = (label, right) =>
    html`<${Button}
      class=${right ? "right" : "wrong"}
      aria-pressed=${one.right === null ? null : one.right === right}
      onClick=${(event) => event.detail < 2 && mark(right)}
      >${label}<//
    >`;
  return html`<p class="quiet">
      ${t("Mark a random sample of the saved records, to learn how many of them all are wrong. Mark every record dealt, or the rate may be biased.")}
    </p>
    <p role="status" class="rate"><${Rate} ...${audit} /></p>
    ${
      one &&
      html`<p>
          <strong>${t("Record {place} of {total}", { place: at + 1, total: sample.length })}</strong>
        </p>
        <article class="card pair">
          <${Message}
            key=${at}
            row=${one}
            path=${`jobs/${job.id}/rows/${one.position}`}
            marks=${marksOfRecords([one.saved])}
          />
          <${Record} record=${one.saved} fields=${job.result.fields} />
        </article>
        <${Warnings} lines=${[one.corrected && t("Its text has been put right since, and that answer stays.")]} />`
    }
    <div class="line" tabindex="-1" ref=${buttons}>
      ${one && [choice(t("Right (key 1)"), true), choice(t("Wrong (key 2)"), false)]}
      ${!one && audit?.left > 0 && html`<${Button} class="primary" onClick=${deal}>${t("Deal {count} records", { count: DEALT })}<//>`}
      ${at > 0 && html`<${Button} onClick=${() => show(at - 1)}>${t("Back")}<//>`}
    </div>
    ${Object.entries(failed).map(unsaved)}
    <${Problem} error=${error ?? unloaded} />`;
}
