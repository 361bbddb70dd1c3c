// The parts that screens are made of. Preact builds text nodes: nothing here or in any screen parses HTML.
import htm from "../vendor/htm.js";
import { h, render } from "../vendor/preact.js";
import { useId, useLatest, useLayoutEffect, useListener, useRef, useState } from "./hooks.js";
import { language, number, statusName, t } from "./words.js";

export const html = htm.bind(h);

const TYPING_MS = 200;
const ICONS = { good: "✓", person: "✓", doubt: "?", bad: "✕", idle: "–", busy: "…" };
const TONES = { done: "good", failed: "bad", stopped: "bad", noAnswer: "bad", running: "busy", queued: "busy" };

/** It shows that it is at work for as long as its handler is. */
export function Button({ onClick, children, ...attributes }) {
  const [isBusy, setBusy] = useState(false);
  async function click(event) {
    const work = onClick(event);
    if (!(work instanceof Promise)) return;
    setBusy(true);
    await work.finally(() => setBusy(false));
  }
  return html`<button type="button" aria-busy=${isBusy || null} onClick=${click} ...${attributes}>${children}</button>`;
}

export function Input({ label, as = "input", wide, value = "", onValue, children, ...attributes }) {
  const id = useId();
  const onInput = ({ target }) => onValue(target.value);
  return html`<div class="labelled ${wide || as === "textarea" ? "wide" : ""}">
    <label for=${id}>${label}</label>
    <${as} id=${id} value=${value} onInput=${onInput} autocomplete="off" ...${attributes}>${children}<//>
  </div>`;
}

/** `options` are pairs of a value and its label. */
export function Choice({ options, value, onValue, ...attributes }) {
  const at = options.findIndex(([one]) => one === value);
  const keyOf = (index) => (typeof options[index][0] === "string" ? options[index][0] : `#${index}`);
  const choose = (key) => onValue(options.find((_, index) => keyOf(index) === key)[0]);
  return html`<${Input} as="select" value=${keyOf(Math.max(at, 0))} onValue=${choose} ...${attributes}>
    ${options.map(([, label], index) => html`<option value=${keyOf(index)}>${label}</option>`)}
  <//>`;
}

export function Check({ label, value, onValue, ...attributes }) {
  const onChange = ({ target }) => onValue(target.checked);
  return html`<label class="check">
    <input type="checkbox" checked=${Boolean(value)} onChange=${onChange} ...${attributes} />${label}
  </label>`;
}

/** The browser's own control speaks the system's language, and is cut off on a phone. */
export function FileButton({ label, onFiles, ...attributes }) {
  const [isBusy, setBusy] = useState(false);
  async function onChange({ target }) {
    const files = [...target.files];
    if (!files.length) return;
    setBusy(true);
    await Promise.resolve(onFiles(files)).finally(() => setBusy(false));
    target.value = "";
  }
  return html`<label class="file" aria-busy=${isBusy || null}>
    <input type="file" onChange=${onChange} ...${attributes} />${label}
  </label>`;
}

/** What is typed counts once the typing pauses. */
export function Search({ value = "", onValue }) {
  const [typed, setTyped] = useState(value);
  const latest = useLatest(onValue);
  useLayoutEffect(() => {
    if (typed === value) return;
    const timer = setTimeout(() => latest.current(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const label = t("Search");
  const onInput = ({ target }) => setTyped(target.value);
  return html`<input
    type="search"
    maxlength="200"
    aria-label=${label}
    placeholder=${label}
    value=${typed}
    onInput=${onInput}
  />`;
}

/** Tabs change the view. */
export function Tabs({ tabs, value, onValue }) {
  const tab = ([name, label]) =>
    html`<${Button} key=${name} aria-current=${name === value} onClick=${() => onValue(name)}>${label}<//>`;
  return html`<nav class="tabs">${tabs.map(tab)}</nav>`;
}

/** Chips narrow what a view shows. Each has a name, a label and a count. */
export const Chips = ({ chips, value, onValue }) =>
  chips.map(
    ([name, label, count]) =>
      html`<${Button} key=${name} class="chip" aria-pressed=${name === value} onClick=${() => onValue(name)}
        >${label} (${number(count)})<//
      >`,
  );

export function Menu({ label, children, ...attributes }) {
  const menu = useRef();
  const close = () => (menu.current.open = false);
  const leave = () => (close(), menu.current.querySelector("summary").focus());
  useListener(document, "pointerdown", ({ target }) => menu.current.contains(target) || close());
  return html`<details class="menu" ref=${menu} onKeyDown=${({ key }) => key === "Escape" && leave()}>
    <summary ...${attributes}>${label}</summary>
    <div onClick=${({ target }) => target.matches("button, [type=file]") && leave()}>${children}</div>
  </details>`;
}

/** `tone` gives its colour and its icon. */
export const Verdict = ({ tone, children, ...attributes }) =>
  html`<span class="verdict ${tone}" data-icon=${ICONS[tone]} ...${attributes}>${children}</span>`;

export const Status = ({ status }) =>
  html`<${Verdict} role="status" tone=${TONES[status] ?? "idle"}>${statusName(status)}<//>`;

/** Gives the value of the answer chosen, or nothing. Each of `answers` is a value, a label and a class. */
export function ask(question, answers) {
  const dialog = document.body.appendChild(Object.assign(document.createElement("dialog"), { ariaLabel: question }));
  return new Promise((resolve) => {
    const answer = (value) => () => (dialog.close(), dialog.remove(), resolve(value));
    dialog.oncancel = answer();
    render(
      html`<p>${question}</p>
        <div class="line">
          <${Button} onClick=${answer()}>${t("Cancel")}<//>
          ${answers.map(([value, label, kind]) => html`<${Button} class=${kind} onClick=${answer(value)}>${label}<//>`)}
        </div>`,
      dialog,
    );
    dialog.showModal();
  });
}

/** Where the service has no Spanish for a cause, its English follows on a line of its own. */
function said(message) {
  const [own, ...english] = language === "es" ? message.split("\n") : [message];
  return [own, english.length > 0 && html`<small lang="en">${english.join("\n")}</small>`];
}

export const Problem = ({ error }) => error && html`<p class="error" role="alert">${said(error.message ?? error)}</p>`;

export const Warnings = ({ lines }) =>
  [...new Set(lines)].filter(Boolean).map((line) => html`<p class="warning">${said(line)}</p>`);

export const Nothing = () => html`<p class="quiet">${t("There is nothing here.")}</p>`;

/** Where it has no room it scrolls sideways, or if it `isStacked`, each cell stands beside its column's name. */
export function Table({ headers, rows, isStacked }) {
  return html`<div class="scroll ${isStacked ? "stacked" : ""}" tabindex="0">
    <table>
      <thead>
        <tr>
          ${headers.map((header) => html`<th scope="col">${header}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) =>
            html`<tr>
              ${row.map((cell, at) => html`<td data-label=${(headers.length > 1 && headers[at]) || null}>${cell}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>
  </div>`;
}

export function Pager({ size, offset, total, hasNext, onOffset, onNext }) {
  const [page, pages] = [Math.ceil(offset / size) + 1, Math.max(Math.ceil(total / size), 1)];
  const [typed, setTyped] = useState(null);
  function jump() {
    if (Number(typed)) onOffset((Math.min(Math.max(Math.trunc(typed), 1), pages) - 1) * size);
    setTyped(null);
  }
  if (!offset && !hasNext) return null;
  return html`<div class="line pager">
    <${Button} disabled=${!offset} onClick=${() => onOffset(Math.max(offset - size, 0))}> ${t("Previous")} <//>
    <${Input} label=${t("Page")} inputmode="numeric" value=${typed ?? page} onValue=${setTyped} onChange=${jump} />
    <span>${t("of")} ${number(Math.max(pages, page))}</span>
    <${Button} name="next" disabled=${!hasNext} onClick=${onNext}>${t("Next")}<//>
  </div>`;
}
