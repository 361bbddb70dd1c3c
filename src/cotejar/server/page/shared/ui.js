// The parts that screens are made of. Preact builds text nodes: nothing here or in any screen parses HTML.
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";
import { useId, useState } from "./hooks.js";
import { language, number, t } from "./words.js";

export const html = htm.bind(h);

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

export function Tabs({ tabs, value, onValue, small }) {
  return html`<div class="tabs ${small ? "small" : ""}">
    ${tabs.map(
      ([name, label]) =>
        html`<${Button} key=${name} aria-pressed=${name === value} onClick=${() => onValue(name)}>${label}<//>`,
    )}
  </div>`;
}

export const counted = (label, count) => `${label} (${number(count)})`;

/** Where the service has no Spanish for a cause, its English follows on a line of its own. */
function said(message) {
  const [own, ...english] = language === "es" ? message.split("\n") : [message];
  return [own, english.length > 0 && html`<small lang="en">${english.join("\n")}</small>`];
}

export const Problem = ({ error }) => error && html`<p class="error" role="alert">${said(error.message ?? error)}</p>`;

export const Warnings = ({ lines }) =>
  [...new Set(lines)].filter(Boolean).map((line) => html`<p class="warning">${said(line)}</p>`);

export const Nothing = () => html`<p class="quiet">${t("There is nothing here.", "Aquí no hay nada.")}</p>`;

/** Where it has no room, each cell stands under its column's name. */
export function Table({ headers, rows }) {
  return html`<div class="scroll" tabindex="0">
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
    <${Button} disabled=${!offset} onClick=${() => onOffset(Math.max(offset - size, 0))}>
      ${t("Previous", "Anterior")}
    <//>
    <${Input}
      label=${t("Page", "Página")}
      inputmode="numeric"
      value=${typed ?? page}
      onValue=${setTyped}
      onChange=${jump}
    />
    <span>${t("of", "de")} ${number(Math.max(pages, page))}</span>
    <${Button} name="next" disabled=${!hasNext} onClick=${onNext}>${t("Next", "Siguiente")}<//>
  </div>`;
}
