// The second step: a form that stands for a JSON Schema. The browser keeps it for the next time.
import { button, el, labelled, select } from "./dom.js";
import { t } from "./words.js";

const KINDS = ["string", "integer", "number", "boolean", "date", "email", "choice"];
const isNumeric = (kind) => kind === "integer" || kind === "number";

function formOf({ name, kind, minimum, maximum, choices, meaning, optional }) {
  const form = ["date", "email"].includes(kind)
    ? { type: "string", format: kind }
    : { type: kind === "choice" ? "string" : kind };
  if (kind === "choice") {
    form.enum = [
      ...new Set(
        choices
          .split(/[,;|]/)
          .map((choice) => choice.trim())
          .filter(Boolean),
      ),
    ];
    if (form.enum.length < 2) throw new Error(t("fewChoices", name));
  }
  if (isNumeric(kind) && minimum) form.minimum = Number(minimum);
  if (isNumeric(kind) && maximum) form.maximum = Number(maximum);
  if (form.minimum > form.maximum) throw new Error(t("emptyRange", name));
  if (optional) form.type = [form.type, "null"];
  if (optional) form.enum?.push(null);
  return meaning ? { ...form, description: meaning } : form;
}

function fieldRow(given, onRemove) {
  const input = (name, attributes) => el("input", { name, value: given[name], autocomplete: "off", ...attributes });
  const kind = select(
    KINDS.map((one) => [one, t(one)]),
    given.kind,
    { name: "kind", onchange: fit },
  );
  const range = ["minimum", "maximum"].map((end) => labelled(t(end), input(end, { type: "number", step: "any" })));
  const choices = labelled(t("choices"), input("choices"));
  const row = el(
    "fieldset",
    { class: "line field" },
    labelled(t("name"), input("name")),
    labelled(t("kind"), kind),
    range,
    choices,
    labelled(t("meaning"), input("meaning")),
    labelled(t("optional"), el("input", { type: "checkbox", name: "optional", checked: given.optional })),
    button(t("remove"), () => onRemove(row)),
  );
  function fit() {
    range.forEach((end) => (end.hidden = !isNumeric(kind.value)));
    choices.hidden = kind.value !== "choice";
  }
  fit();
  return row;
}

const valuesOf = (row) =>
  Object.fromEntries(
    [...row.elements]
      .filter((one) => one.name)
      .map((one) => [one.name, one.type === "checkbox" ? one.checked : one.value.trim()]),
  );

export function fieldsStep(...extras) {
  const list = el("div", { oninput: keep });
  const add = button(t("addField"), () => {
    list.append(fieldRow({}, remove));
    keep();
    list.lastChild.querySelector("input").focus();
  });
  function remove(row) {
    row.remove();
    keep();
    add.focus();
  }
  function keep() {
    [...list.children].forEach((row, index) => (row.ariaLabel = t("field", index + 1)));
    localStorage.fields = JSON.stringify([...list.children].map(valuesOf));
  }
  list.append(...JSON.parse(localStorage.fields ?? "[{}]").map((given) => fieldRow(given, remove)));
  keep();

  const step = el("section", { class: "card" }, el("h2", {}, t("fields")), list, add, extras);
  step.schema = () => {
    const fields = [...list.children].map(valuesOf).filter((field) => field.name);
    if (!fields.length) throw new Error(t("noFields"));
    const names = fields.map((field) => field.name.toLowerCase());
    const twice = fields.find((_, index) => names.indexOf(names[index]) < index);
    if (twice) throw new Error(t("sameName", twice.name));
    return {
      type: "object",
      properties: Object.fromEntries(fields.map((field) => [field.name, formOf(field)])),
      required: fields.filter((field) => !field.optional).map((field) => field.name),
      additionalProperties: false,
    };
  };
  return step;
}
