// One field of a record that a person is writing: its control, and the value of what was typed.
import { typedNumber } from "../shared/numbers.js";
import { Check, Choice, html, Input } from "../shared/ui.js";
import { exact, folded, t, yesOrNo } from "../shared/words.js";

export const kindOf = (form) => form.type.find((one) => one !== "null");
const isTicked = (form) => kindOf(form) === "boolean" && !form.type.includes("null");
export const isTyped = (form) => !form.enum && kindOf(form) !== "boolean";

/** As its control holds it. */
function written(form, value) {
  if (!isTyped(form) || value == null) return value ?? (isTyped(form) ? "" : null);
  if (typeof value === "number") return exact(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

function read(name, form, typed) {
  const kind = kindOf(form);
  if (!isTyped(form)) return typed;
  if (!typed.trim()) return null;
  if (kind === "string") return typed.trim();
  if (kind === "integer" || kind === "number") return typedNumber(typed, name, { whole: kind === "integer" });
  try {
    return JSON.parse(typed);
  } catch {
    if (!kind) return typed.trim();
    throw new Error(t(`${name} must be JSON.`, `${name} debe ser JSON.`));
  }
}

/** An entry is the `data` that it began with, and what was `typed` over it. */
export function valueOf({ data, typed }, name, form, text) {
  const value = name in typed ? read(name, form, typed[name]) : (data[name] ?? null);
  if (value !== null || !isTicked(form)) return value;
  // A flag that nothing mentions is false. One that the message speaks of needs an answer.
  const stems = folded(name).match(/\p{L}{4,5}/gu) ?? [];
  if (!stems.some((stem) => folded(text).includes(stem))) return false;
  throw Object.assign(new Error(t(`${name}: yes or no?`, `${name}: ¿sí o no?`)), { options: [true, false] });
}

export function Control({ name, form, entry: { data, typed }, onValue, ...attributes }) {
  const bound = {
    name,
    label: name,
    value: name in typed ? typed[name] : written(form, data[name]),
    onValue,
    ...attributes,
  };
  if (isTicked(form)) return html`<${Check} indeterminate=${bound.value === null} ...${bound} />`;
  if (!isTyped(form)) {
    const choices = [null, ...(form.enum ?? [true, false]).filter((choice) => choice !== null)];
    const label = (choice) => (typeof choice === "boolean" ? yesOrNo(choice) : String(choice ?? ""));
    return html`<${Choice} options=${choices.map((choice) => [choice, label(choice)])} ...${bound} />`;
  }
  const kind = kindOf(form);
  if (kind === "array" || kind === "object") return html`<${Input} as="textarea" rows="3" ...${bound} />`;
  const inputmode = { integer: "numeric", number: "decimal" }[kind];
  return html`<${Input} type=${form.format === "date" ? "date" : "text"} inputmode=${inputmode} ...${bound} />`;
}
