// The fields of the form as a JSON Schema, and back.
import { typedNumber } from "../shared/numbers.js";
import { exact, t } from "../shared/words.js";
import { spelt } from "./formulas.js";

const FORMATS = ["date", "time", "date-time", "email", "phone", "tax_id", "iban"];

export const isNumeric = (kind) => kind === "integer" || kind === "number";

/** Commas separate only where nothing surer does, and then not the one in "0,5". */
export function choicesOf(typed = "") {
  const separator = [/[;|]/, /,(?!\d)|(?<!\d),/].find((one) => one.test(typed)) ?? ",";
  return [...new Set(typed.split(separator).map((choice) => choice.trim()))].filter(Boolean);
}

function formOf({ name, kind = "string", meaning, optional, formula, given, ...field }, names = []) {
  if (kind === "given") return given;
  const form = FORMATS.includes(kind)
    ? { type: "string", format: kind }
    : { type: { choice: "string", catalogue: "string", computed: "number" }[kind] ?? kind };
  if (kind === "choice") {
    form.enum = choicesOf(field.choices);
    if (form.enum.length < 2) throw new Error(t("{name} needs two choices or more.", { name }));
  }
  if (kind === "computed") {
    if (!formula?.trim()) throw new Error(t("{name} needs a formula.", { name }));
    form["x-compute"] = spelt(formula.trim(), names);
  }
  for (const end of isNumeric(kind) ? ["minimum", "maximum"] : [])
    if (field[end]?.trim()) form[end] = typedNumber(field[end], name, { whole: kind === "integer" });
  if (form.minimum > form.maximum) throw new Error(t("The least of {name} is above its most.", { name }));
  if (optional) form.type = [form.type, "null"];
  if (optional) form.enum?.push(null);
  return meaning?.trim() ? { ...form, description: meaning.trim() } : form;
}

/** `rest` is what a given schema said beside its fields and rules. */
export function schemaOf(typed, { rules = "", rest }, known) {
  const all = typed.map((field) => ({ ...field, name: field.name?.trim() }));
  const fields = all.filter((field) => field.name);
  if (!fields.length) throw new Error(t("Name at least one field."));
  const nameless = all.findIndex((field) => !field.name) + 1;
  if (nameless) throw new Error(t("Field {nameless} has no name. Name it or remove it.", { nameless }));
  const names = fields.map((field) => field.name.toLowerCase());
  const twice = fields.find((_, index) => names.indexOf(names[index]) < index);
  if (twice) throw new Error(t("Two fields are named {name}.", { name: twice.name }));
  const listed = rules
    .split("\n")
    .map((rule) => spelt(rule.trim(), known))
    .filter(Boolean);
  return {
    ...rest,
    type: "object",
    properties: Object.fromEntries(fields.map((field) => [field.name, formOf(field, known)])),
    required: fields.filter((field) => !field.optional || field.isListed).map((field) => field.name),
    additionalProperties: false,
    ...(listed.length && { "x-rules": listed }),
  };
}

/** A schema knows nothing of a catalogue's columns, so formulas and rules that may name them go beside it. */
export function apart({ "x-rules": rule, properties, required, ...schema }) {
  const { computed = [], read = [] } = Object.groupBy(Object.entries(properties), ([, form]) =>
    form["x-compute"] ? "computed" : "read",
  );
  return {
    schema: {
      ...schema,
      properties: Object.fromEntries(read),
      required: required.filter((name) => !properties[name]["x-compute"]),
    },
    compute: computed.map(([name, form]) => `${name}=${form["x-compute"]}`),
    rule,
  };
}

/** A limit of 1.125 must not come back as a question. */
const limitOf = (value) => (value == null ? "" : exact(value).replace(/[.,]\d{3}$/, "$&0"));
const sorted = (form) => JSON.stringify(Object.entries(form).sort());

function fieldOf(name, form, isRequired) {
  const optional = !isRequired || [form.type].flat().includes("null");
  const field = {
    name,
    isListed: isRequired && optional,
    kind: form["x-compute"] ? "computed" : form.enum ? "choice" : (form.format ?? [form.type].flat()[0]),
    minimum: limitOf(form.minimum),
    maximum: limitOf(form.maximum),
    choices: form.enum?.filter((choice) => choice !== null).join("; "),
    formula: form["x-compute"],
    meaning: form.description,
    optional,
  };
  try {
    if (!["array", "object"].includes(field.kind) && sorted(formOf(field)) === sorted(form)) return field;
  } catch {
    // As below: a program gave the task a field that the form has no controls for.
  }
  return { name, kind: "given", given: form, optional: !isRequired };
}

/** `computed` is as the service takes it: formulas by name, or a list of NAME=FORMULA. */
export function fieldsOf({ properties = {}, required = [] }, catalogued = [], computed = []) {
  const formulas = Array.isArray(computed) ? computed.map((one) => one.split(/=(.*)/s)) : Object.entries(computed);
  const described = Object.entries(properties).map(([name, form]) => ({
    ...fieldOf(name, form, required.includes(name)),
    isOffered: true,
    ...(catalogued.includes(name) && { kind: "catalogue" }),
  }));
  return [...described, ...formulas.map(([name, formula]) => ({ name, kind: "computed", formula }))];
}
