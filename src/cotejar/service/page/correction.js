// The form in which a person says what a message holds.
import { api } from "./api.js";
import { button, el, fill, labelled, select, trouble } from "./dom.js";
import { hasPhrase, t } from "./words.js";

/** A control for one field, with `read()` for its value. */
function control(name, form, value) {
  const kinds = [form.type ?? []].flat();
  const kind = kinds.find((one) => one !== "null");
  const made = (node, read) => Object.assign(node, { name, read });
  if (kind === "boolean" && !kinds.includes("null")) {
    const box = el("input", { type: "checkbox", checked: value === true });
    return made(box, () => box.checked);
  }
  if (form.enum || kind === "boolean") {
    const choices = [null, ...(form.enum ?? [true, false]).filter((choice) => choice !== null)];
    const label = (choice) => (typeof choice === "boolean" ? t(choice ? "yes" : "no") : String(choice ?? ""));
    const list = select(
      choices.map((choice, index) => [index, label(choice)]),
      choices.indexOf(value),
    );
    // Enter in a list submits nothing by itself.
    list.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && !list.matches(":open") && (event.preventDefault(), list.form.requestSubmit()),
    );
    return made(list, () => choices[list.selectedIndex]);
  }
  const isNumber = kind === "integer" || kind === "number";
  const isText = kind === "string";
  const written = isNumber || isText || value == null ? value : JSON.stringify(value);
  const input = el("input", {
    type: isNumber ? "number" : form.format === "date" ? "date" : "text",
    step: isNumber && "any",
    value: written,
    autocomplete: "off",
  });
  return made(input, () => {
    const typed = input.value.trim();
    if (!typed || isText || isNumber) return typed ? (isNumber ? Number(typed) : typed) : null;
    try {
      return JSON.parse(typed);
    } catch {
      if (!kind) return typed;
      throw new Error(t("notJson", name));
    }
  });
}

function explain(error, schema) {
  if (error.reason === "not_in_source") return t("notFound", error.field);
  const limit = schema.properties?.[error.field]?.[error.rule];
  return error.field && hasPhrase(`rule_${error.rule}`) && (limit != null || error.rule === "null")
    ? t(`rule_${error.rule}`, error.field, limit)
    : error.message;
}

export function correctionForm({ path, job }, row, onSaved) {
  const { schema, many, fields } = job().result;
  const problem = trouble();
  const list = el("div");
  const anyway = button(
    t("saveAnyway"),
    problem.guard(() => save(read(), true)),
    { hidden: true },
  );

  function addRecord(data = {}) {
    const controls = Object.entries(fields).map(([name, form]) => labelled(name, control(name, form, data[name])));
    const record = el(
      "div",
      { class: "line" },
      controls,
      many && button(t("remove"), () => (record.remove(), submit.focus())),
    );
    list.append(record);
    return record;
  }

  const read = () =>
    [...list.children].map((record) =>
      Object.fromEntries([...record.querySelectorAll("[name]")].map((one) => [one.name, one.read()])),
    );

  async function save(records, confirm = false) {
    try {
      onSaved(await api(`${path}/rows/${row.position}/correction`, "PUT", { records, confirm }));
    } catch (error) {
      anyway.hidden = error.reason !== "not_in_source";
      [...list.querySelectorAll("[name]")].find((one) => one.name === error.field)?.focus();
      throw new Error(explain(error, schema));
    }
  }

  (row.records.length ? row.records : [{}]).forEach((record) => addRecord(record.data));
  const submit = el("button", { class: "primary" }, t("save"));
  const oninput = () => {
    anyway.hidden = true;
    fill(problem);
  };
  return el(
    "form",
    { onsubmit: problem.guard(() => save(read())), oninput },
    list,
    problem,
    el(
      "div",
      { class: "line" },
      submit,
      anyway,
      many && button(t("addRecord"), () => addRecord().querySelector("[name]").focus()),
      button(
        t("noRecord"),
        problem.guard(() => save([])),
      ),
    ),
  );
}
