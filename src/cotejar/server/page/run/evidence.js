// A record beside its message, with the words that each value was found in.
import { useLayoutEffect, useRef, useState } from "../shared/hooks.js";
import { Button, html } from "../shared/ui.js";
import { day, exact, fieldName, placeName, t, yesOrNo } from "../shared/words.js";
import { DocumentPage, usePage } from "./document.js";
import { fieldOf } from "./draft.js";

export const marksOfRecords = (records) =>
  records.flatMap((record) => Object.entries(record.evidence.spans).map(([field, span]) => ({ field, ...span })));

export const marksOfObjections = (doubted) =>
  doubted
    .flatMap((one) => one.objections)
    .flatMap(({ path, spans }) => spans.map(([start, end]) => ({ field: path, start, end, isObjection: true })));

/** Where marks overlap, an objection is the one to show. */
function apart(marks) {
  const kept = [];
  for (const mark of marks.toSorted(
    (a, b) => Boolean(b.isObjection) - Boolean(a.isObjection) || b.end - b.start - (a.end - a.start),
  ))
    if (mark.start < mark.end && kept.every((other) => mark.end <= other.start || other.end <= mark.start))
      kept.push(mark);
  return kept.sort((a, b) => a.start - b.start);
}

const drawn = ({ field, isObjection, isChosen }) => ({
  "data-field": fieldName(
    field
      .replace(/\[\d+\]/g, "")
      .split(".")
      .at(-1),
  ),
  class: `${isObjection ? "objection" : ""} ${isChosen ? "chosen" : ""}`,
});

/** It is scrolled to the evidence of `field`, or else to an objection, or else to the first value. */
export function Message({ row: { id, text, parts = [] }, path, field, marks, messageRef, children }) {
  // Spans count code points, and a string's indices don't.
  const characters = Array.from(text);
  const between = (start, end) => characters.slice(start, end).join("");
  const all = apart(marks);
  const chosen = all.find((one) => fieldOf(one.field) === field) ?? all.find((one) => one.isObjection) ?? all[0];
  const shown = all.map((one) => ({ ...one, isChosen: one === chosen && fieldOf(one.field) === field }));
  const [box, [isText, setIsText], [turned, turn]] = [useRef(), useState(false), useState({})];

  const paged = parts.map((part, number) => ({ ...part, number })).filter((part) => part.page);
  const part =
    (turned.from === chosen?.start && paged[turned.to]) || paged.find((one) => one.end > chosen?.start) || paged[0];
  const page = usePage(path && part && `${path}/parts/${part.number}`);
  const isPage = page && !isText;
  useLayoutEffect(() => {
    const scroller = box.current.querySelector(".message, .document");
    const mark = [".chosen", ".objection", "mark"].map((one) => scroller.querySelector(one)).find(Boolean);
    if (!mark) return;
    const [inner, outer] = [mark.getBoundingClientRect(), scroller.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom)
      scroller.scrollTop += inner.top - outer.top - outer.height / 3;
    if (inner.left < outer.left || inner.right > outer.right)
      scroller.scrollLeft += inner.left - outer.left - outer.width / 3;
  }, [field, isPage && page]);

  const step = (by, label, sign) => {
    const to = paged.indexOf(part) + by;
    return html`<${Button} aria-label=${label} disabled=${!paged[to]} onClick=${() => turn({ from: chosen?.start, to })}
      >${sign}<//
    >`;
  };
  const pieces = shown.map((mark, at) => [
    between(shown[at - 1]?.end ?? 0, mark.start),
    html`<mark ...${drawn(mark)}>${between(mark.start, mark.end)}</mark>`,
  ]);
  return html`<div ref=${box}>
    <div class="line small spread">
      <p class="quiet id">${id}</p>
      ${isPage && paged.length > 1 && [step(-1, t("Previous page"), "‹"), `${part.page} / ${paged.at(-1).page}`, step(1, t("Next page"), "›")]}
      ${page && html`<${Button} onClick=${() => setIsText(!isText)}>${isText ? t("Show the page") : t("Show the text")}<//>`}
    </div>
    ${
      isPage
        ? html`<${DocumentPage}
            page=${page}
            marks=${shown
              .filter(({ start }) => part.start <= start && start < part.end)
              .map((mark) => ({
                ...drawn(mark),
                words: [between(part.start, mark.start), between(mark.start, mark.end), between(mark.end, part.end)],
              }))}
          />`
        : html`<p class="message" ref=${messageRef} tabindex=${text.length > 600 ? 0 : null}>
            ${pieces}${between(shown.at(-1)?.end ?? 0)}
          </p>`
    }
    ${children}
  </div>`;
}

/** On one line. */
export function plain(value, form) {
  if (value == null) return "";
  if (typeof value === "boolean") return yesOrNo(value);
  if (typeof value === "number") return exact(value);
  if (typeof value === "string") return form?.format === "date" && Date.parse(value) ? day(value) : value;
  if (Array.isArray(value)) return value.map((item) => plain(item, form?.items)).join("; ");
  const parts = Object.entries(value).map(([name, inner]) => plain(inner, form?.fields?.[name]));
  return parts.filter(Boolean).join(" · ");
}

export function Record({ record: { data, evidence }, fields }) {
  const unchecked = html`<small class="quiet"> · ${t("not checked against the text")}</small>`;
  return html`<dl>
    ${Object.entries(data).map(
      ([name, value]) =>
        html`<dt>${fieldName(name)}</dt>
          <dd>
            ${[value].flat().map((one, at) => [at > 0 && html`<br />`, plain(one, fields[name]) || "—"])}
            ${evidence.unchecked.includes(name) && unchecked}
          </dd>`,
    )}
  </dl>`;
}

/** The service's own wording of these has figures and records that are for a programmer. */
function sentence({ code, path, message, params: { value, words, candidates, rule, values } }) {
  const field = placeName(path);
  if (["unsure", "unsure_too", "no_confidence", "disputed"].includes(code))
    return path ? t("It is not sure of “{field}”.", { field }) : t("It is not sure of this record.");
  if (code === "maybe_no_record") return t("It is not sure that there is no record.");
  if (code === "marked_wrong") return t("It was marked wrong in an audit.");
  if (candidates) return t("{field}: “{value}” is not clearly one of the list.", { field, value });
  if (code === "flag_contradicted") return t("{field}: the message says “{words}”.", { field, words });
  if (path && code === "missing") return t("{field} needs a value.", { field });
  if (path && code === "misshapen") return t("{field} is not well written.", { field });
  // A rule that calls functions, as an invoice's do, says less to its reader than the values.
  if (code === "broken_rule" && /\w\(/.test(rule)) {
    const named = Object.entries(values).map(([name, one]) => `${placeName(name)}: ${plain(one) || "—"}`);
    return t("These values break a rule. {values}", { values: named.join(" · ") });
  }
  const said = path ? `${field}: ${message}` : message;
  if (!code.startsWith("several")) return said;
  return t("{said}. Tick “A message may hold several records”.", { said });
}

/** What speaks against a row's records and drafts. */
export function Reasons({ row }) {
  const said = [...row.records, ...row.rejections]
    .filter(({ reason }) => reason !== "no_record" && reason !== "empty")
    .flatMap(({ objections, detail = [] }) => (objections.length ? objections.map(sentence) : detail));
  return (
    said.length > 0 &&
    html`<ul class="reasons">
      ${[...new Set(said)].map((one) => html`<li>${one}</li>`)}
    </ul>`
  );
}
