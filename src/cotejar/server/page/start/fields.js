// The second step: what to take from each message.
import { useAction, useFocus, useRef } from "../shared/hooks.js";
import { copyOf } from "../shared/kept.js";
import { Button, Check, Choice, FileButton, html, Input, Problem } from "../shared/ui.js";
import { fieldName, t } from "../shared/words.js";
import { choicesOf, isNumeric } from "./schema.js";

const KINDS = [
  ["string", t("Text")],
  ["integer", t("Whole number")],
  ["number", t("Number")],
  ["boolean", t("Yes or no")],
  ["date", t("Date")],
  ["time", t("Time")],
  ["date-time", t("Date and time")],
  ["email", t("Email")],
  ["phone", t("Telephone")],
  ["tax_id", t("Tax number")],
  ["iban", "IBAN"],
  ["choice", t("One of a list")],
  ["catalogue", t("From a catalogue")],
  ["computed", t("Computed")],
];
const GIVEN = ["given", t("As it was given")];

/** One file that the form keeps. */
export function OneFile({ label, name, onFile }) {
  const [guard, error] = useAction();
  return html`<div class="line small">
    <${FileButton} label=${label} onFiles=${guard(async ([file]) => onFile(await copyOf(file)))} />
    ${name && html`<span>${name}</span><${Button} onClick=${() => onFile(null)}>${t("Leave out")}<//>`}
    <${Problem} error=${error} />
  </div>`;
}

/** The names that a formula or a rule may use. A click adds one to it. */
export const Names = ({ names, value = "", onValue }) =>
  names.length > 0 &&
  html`<div class="line small names">
    <span class="quiet">${t("It may use:")}</span>
    ${names.map(([name]) => html`<${Button} class="chip" onClick=${() => onValue(value.replace(/\S$/, "$& ") + name)}>${name}<//>`)}
  </div>`;

function Field({ field, place, names, onChange, onRemove }) {
  const { kind = "string" } = field;
  const bound = (name) => ({ value: field[name], onValue: (value) => onChange({ [name]: value }) });
  // The invoice's checks go by its English names, and its descriptions are for the model.
  const isTranslated = field.isOffered && fieldName(field.name) !== field.name;
  return html`<fieldset class="line field" aria-label=${t("Field {place}", { place })}>
    <${Input} label=${t("Name")} ...${isTranslated ? { value: fieldName(field.name), readonly: true } : bound("name")} />
    <${Choice} label=${t("Kind")} options=${field.given ? [...KINDS, GIVEN] : KINDS} ...${bound("kind")} />
    ${
      isNumeric(kind) &&
      html`<${Input} label=${t("At least")} inputmode="decimal" ...${bound("minimum")} />
        <${Input} label=${t("At most")} inputmode="decimal" ...${bound("maximum")} />`
    }
    ${kind === "choice" && html`<${Input} label=${t("Choices, with ; between")} ...${bound("choices")} />`}
    ${
      kind === "computed" &&
      html`<${Input} wide label=${t("Formula")} placeholder=${t("quantity * price")} ...${bound("formula")} />`
    }
    ${
      kind === "given"
        ? html`<p class="quiet gap">${isTranslated || field.given?.description}</p>`
        : html`${isTranslated ? html`<span class="gap" />` : html`<${Input} wide label=${t("What it means (optional)")} ...${bound("meaning")} />`}
            <${Check} label=${t("May be missing")} ...${bound("optional")} />`
    }
    <${Button} class="plain" onClick=${onRemove}>${t("Remove")}<//>
    ${kind === "computed" && html`<${Names} names=${names.filter(([name]) => name !== field.name?.trim())} ...${bound("formula")} />`}
    ${
      kind === "choice" &&
      html`<ul class="chips">
        ${choicesOf(field.choices).map((choice) => html`<li>${choice}</li>`)}
      </ul>`
    }
  </fieldset>`;
}

export function Fields({ fields, setFields, names, catalogues, setCatalogue, offers, error, children }) {
  const [focus, list] = [useFocus(), useRef()];
  const change = (at) => (changes) => setFields((all) => all.with(at, { ...all[at], ...changes }));
  function add() {
    setFields([...fields, {}]);
    focus(() => [...list.current.querySelectorAll("fieldset")].at(-1).querySelector("input"));
  }
  function remove(at) {
    setFields(fields.toSpliced(at, 1));
    focus(() => list.current.nextElementSibling);
  }
  const catalogueOf = ({ name = "" }) =>
    html`<${OneFile}
      label=${t("Choose its catalogue: any table")}
      name=${catalogues[name.trim()]?.name}
      onFile=${(file) => setCatalogue(name.trim(), file)}
    />`;
  return html`<section class="card">
    <div class="line small title">
      <h2 class="gap">${t("2. What to take from each")}</h2>
      ${offers}
    </div>
    <${Problem} error=${error} />
    <div ref=${list}>
      ${fields.map(
        (field, at) =>
          html`<${Field}
              field=${field}
              place=${at + 1}
              names=${names}
              onChange=${change(at)}
              onRemove=${() => remove(at)}
            />
            ${field.kind === "catalogue" && catalogueOf(field)}`,
      )}
    </div>
    <${Button} onClick=${add}>${t("Add a field")}<//>
    ${children}
  </section>`;
}
