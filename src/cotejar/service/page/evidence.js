// A record beside its message, with the words that each value was found in.
import { el } from "./dom.js";
import { number, t } from "./words.js";

export function markedText(id, text, records) {
  const spans = records
    .flatMap((record) => Object.entries(record.evidence.spans))
    .sort(([, a], [, b]) => a.start - b.start || b.end - a.end);
  // Spans count code points, and a string's indices don't.
  const characters = Array.from(text);
  const pieces = [];
  let at = 0;
  for (const [field, { start, end }] of spans) {
    if (start < at) continue;
    pieces.push(
      characters.slice(at, start).join(""),
      el("mark", { "data-field": field }, characters.slice(start, end).join("")),
    );
    at = end;
  }
  pieces.push(characters.slice(at).join(""));
  return el(
    "div",
    {},
    el("p", { class: "quiet id" }, id),
    el("p", { class: "message", tabindex: text.length > 600 && 0 }, pieces),
  );
}

function shown(value) {
  if (value == null) return "—";
  if (typeof value === "boolean") return t(value ? "yes" : "no");
  if (typeof value === "number") return number(value, { maximumFractionDigits: 20, useGrouping: false });
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function recordList({ data, evidence }) {
  const note = (name) => evidence.unchecked.includes(name) && el("small", { class: "quiet" }, ` · ${t("unchecked")}`);
  return el(
    "dl",
    {},
    Object.entries(data).map(([name, value]) => [el("dt", {}, name), el("dd", {}, shown(value), note(name))]),
  );
}
