// The fields of a record that a person is writing: their controls, and the values of what was typed.
import { typedNumber } from "../shared/numbers.js";
import { Button, Check, Choice, html, Input } from "../shared/ui.js";
import { exact, fieldName, folded, t, yesOrNo } from "../shared/words.js";

export const kindOf = (form) => form.type.find((one) => one !== "null");
const isTicked = (form) => kindOf(form) === "boolean" && !form.type.includes("null");
export const isNested = (form) => ["array", "object"].includes(kindOf(form));
export const isTyped = (form) => !form.enum && kindOf(form) !== "boolean" && !form.items && !form.fields;

/** An entry is the `data` that it began with, and what was `typed` over it. */
export const entryOf = (data) => ({ data: data ?? {}, typed: {} });

/** As its control holds it. A list's items are entries, each with the one field `item`. */
function written(form, value) {
  if (form.items) return [value ?? []].flat().map((item) => entryOf({ item }));
  if (form.fields) return entryOf(value);
  if (!isTyped(form) || value == null) return value ?? (isTyped(form) ? "" : null);
  if (typeof value === "number") return exact(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

function read(name, form, typed, text) {
  const kind = kindOf(form);
  if (form.items) return typed.map((entry) => valueOf(entry, "item", form.items, text, name));
  if (form.fields) return recordOf(typed, form.fields, text);
  if (!isTyped(form)) return typed;
  if (!typed.trim()) return null;
  if (kind === "string") return typed.trim();
  if (kind === "integer" || kind === "number") return typedNumber(typed, name, { whole: kind === "integer" });
  try {
    return JSON.parse(typed);
  } catch {
    if (!kind) return typed.trim();
    throw new Error(t("{name} is not well written.", { name }));
  }
}

function valueOf({ data, typed }, key, form, text, name = key) {
  const value = key in typed ? read(name, form, typed[key], text) : (data[key] ?? null);
  if (value !== null || !isTicked(form)) return value;
  // A flag that nothing mentions is false. One that the message speaks of needs an answer.
  const stems = folded(name).match(/\p{L}{4,5}/gu) ?? [];
  if (!stems.some((stem) => folded(text).includes(stem))) return false;
  throw Object.assign(new Error(t("{name}: yes or no?", { name })), { options: [true, false] });
}

/** Its errors name their `field`. */
export function recordOf(entry, fields, text) {
  const pairOf = ([name, form]) => {
    try {
      return [name, valueOf(entry, name, form, text, fieldName(name))];
    } catch (failure) {
      throw Object.assign(failure, { field: name }, isNested(form) && { options: null });
    }
  };
  return Object.fromEntries(Object.entries(fields).map(pairOf));
}

const typedIn = (entry, name, value) => ({ ...entry, typed: { ...entry.typed, [name]: value } });

function Nested({ form, name, label, value, onValue, "aria-invalid": isInvalid }) {
  const item = (entry, at) =>
    html`<div class="line item">
      <${Control}
        name="item"
        label=${form.items.fields ? null : at + 1}
        form=${form.items}
        entry=${entry}
        onValue=${(typed) => onValue(value.with(at, typedIn(entry, "item", typed)))}
      />
      <${Button} class="plain" aria-label=${t("Remove")} onClick=${() => onValue(value.toSpliced(at, 1))}>✕<//>
    </div>`;
  const part = ([key, inner]) =>
    html`<${Control}
      name=${key}
      form=${inner}
      entry=${value}
      onValue=${(typed) => onValue(typedIn(value, key, typed))}
    />`;
  return html`<fieldset class="nested" name=${name} tabindex="-1" aria-invalid=${isInvalid}>
    ${label && html`<legend>${label}</legend>`}
    ${form.fields ? html`<div class="line">${Object.entries(form.fields).map(part)}</div>` : value.map(item)}
    ${form.items && html`<${Button} class="plain" onClick=${() => onValue([...value, entryOf()])}>+ ${t("Add a line")}<//>`}
  </fieldset>`;
}

export function Control({ name, form, entry: { data, typed }, onValue, ...attributes }) {
  const value = name in typed ? typed[name] : written(form, data[name]);
  const bound = { name, label: fieldName(name), value, onValue, ...attributes };
  if (form.items || form.fields) return html`<${Nested} form=${form} ...${bound} />`;
  if (isTicked(form)) return html`<${Check} indeterminate=${value === null} ...${bound} />`;
  if (!isTyped(form)) {
    const choices = [null, ...(form.enum ?? [true, false]).filter((choice) => choice !== null)];
    const label = (choice) => (typeof choice === "boolean" ? yesOrNo(choice) : String(choice ?? ""));
    return html`<${Choice} options=${choices.map((choice) => [choice, label(choice)])} ...${bound} />`;
  }
  if (isNested(form)) return html`<${Input} as="textarea" rows="3" ...${bound} />`;
  const inputmode = { integer: "numeric", number: "decimal" }[kindOf(form)];
  return html`<${Input} type=${form.format === "date" ? "date" : "text"} inputmode=${inputmode} ...${bound} />`;
}
