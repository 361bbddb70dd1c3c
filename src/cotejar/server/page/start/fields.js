// The second step: what to take from each message.
import { useAction, useFocus, useRef } from "../shared/hooks.js";
import { copyOf } from "../shared/kept.js";
import { Button, Check, Choice, FileButton, html, Input, Problem } from "../shared/ui.js";
import { t } from "../shared/words.js";
import { choicesOf, isNumeric } from "./schema.js";

const KINDS = [
  ["string", t("Text", "Texto")],
  ["integer", t("Whole number", "Número entero")],
  ["number", t("Number", "Número")],
  ["boolean", t("Yes or no", "Sí o no")],
  ["date", t("Date", "Fecha")],
  ["email", t("Email", "Correo")],
  ["choice", t("One of a list", "Uno de una lista")],
  ["catalogue", t("From a catalogue", "De un catálogo")],
  ["computed", t("Computed", "Calculado")],
];
const GIVEN = ["given", t("As it was given", "Tal como se dio")];

/** One file that the form keeps. */
export function OneFile({ label, name, onFile }) {
  const [guard, error] = useAction();
  return html`<div class="line">
    <${FileButton} label=${label} onFiles=${guard(async ([file]) => onFile(await copyOf(file)))} />
    ${name && html`<span>${name}</span><${Button} onClick=${() => onFile(null)}>${t("Leave out", "No usar")}<//>`}
    <${Problem} error=${error} />
  </div>`;
}

function Field({ field, place, onChange, onRemove }) {
  const { kind = "string" } = field;
  const bound = (name) => ({ value: field[name], onValue: (value) => onChange({ [name]: value }) });
  return html`<fieldset class="line field" aria-label=${t(`Field ${place}`, `Campo ${place}`)}>
    <${Input} label=${t("Name", "Nombre")} ...${bound("name")} />
    <${Choice} label=${t("Kind", "Tipo")} options=${field.given ? [...KINDS, GIVEN] : KINDS} ...${bound("kind")} />
    ${
      isNumeric(kind) &&
      html`<${Input} label=${t("At least", "Mínimo")} inputmode="decimal" ...${bound("minimum")} />
        <${Input} label=${t("At most", "Máximo")} inputmode="decimal" ...${bound("maximum")} />`
    }
    ${kind === "choice" && html`<${Input} label=${t("Choices, with ; between", "Opciones, con ; entre ellas")} ...${bound("choices")} />`}
    ${
      kind === "computed" &&
      html`<${Input}
        label=${t("Formula", "Fórmula")}
        placeholder=${t("quantity * price", "cantidad * precio")}
        ...${bound("formula")}
      />`
    }
    <${Input} label=${t("What it means (optional)", "Qué significa (opcional)")} ...${bound("meaning")} />
    <${Check} label=${t("May be missing", "Puede faltar")} ...${bound("optional")} />
    <${Button} onClick=${onRemove}>${t("Remove", "Quitar")}<//>
    ${
      kind === "choice" &&
      html`<ul class="chips">
        ${choicesOf(field.choices).map((choice) => html`<li>${choice}</li>`)}
      </ul>`
    }
  </fieldset>`;
}

export function Fields({ fields, setFields, catalogues, setCatalogue, children }) {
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
      label=${t("Choose its catalogue: any table", "Elige su catálogo: cualquier tabla")}
      name=${catalogues[name.trim()]?.name}
      onFile=${(file) => setCatalogue(name.trim(), file)}
    />`;
  return html`<section class="card">
    <h2>${t("2. What to take from each", "2. Qué sacar de cada uno")}</h2>
    <div ref=${list}>
      ${fields.map(
        (field, at) =>
          html`<${Field} field=${field} place=${at + 1} onChange=${change(at)} onRemove=${() => remove(at)} />
            ${field.kind === "catalogue" && catalogueOf(field)}`,
      )}
    </div>
    <${Button} onClick=${add}>${t("Add a field", "Añadir un campo")}<//>
    ${children}
  </section>`;
}
