// A record beside its message, with the words that each value was found in.
import { html } from "../shared/ui.js";
import { day, exact, percent, reasonName, t, yesOrNo } from "../shared/words.js";

export const marksOfRecords = (records) =>
  records.flatMap((record) => Object.entries(record.evidence.spans).map(([field, span]) => ({ field, ...span })));

export const marksOfObjections = (rejections) =>
  rejections
    .flatMap((rejection) => rejection.objections)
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

export function Message({ id, text, marks, messageRef, children }) {
  // Spans count code points, and a string's indices don't.
  const characters = Array.from(text);
  const between = (start, end) => characters.slice(start, end).join("");
  const shown = apart(marks);
  const pieces = shown.map(({ field, start, end, isObjection }, at) => [
    between(shown[at - 1]?.end ?? 0, start),
    html`<mark data-field=${field} class=${isObjection ? "objection" : null}>${between(start, end)}</mark>`,
  ]);
  return html`<div>
    <p class="quiet id">${id}</p>
    <p class="message" ref=${messageRef} tabindex=${text.length > 600 ? 0 : null}>
      ${pieces}${between(shown.at(-1)?.end ?? 0)}
    </p>
    ${children}
  </div>`;
}

export function Value({ value, form }) {
  if (value == null) return "—";
  if (typeof value === "boolean") return yesOrNo(value);
  if (typeof value === "number") return exact(value);
  if (typeof value === "string") return form?.format === "date" && Date.parse(value) ? day(value) : value;
  if (!Array.isArray(value)) return html`<${Values} data=${value} />`;
  return value.map((item) => html`<div class="item"><${Value} value=${item} /></div>`);
}

function Values({ data, fields = {}, noteOf = () => null }) {
  return html`<dl>
    ${Object.entries(data).map(
      ([name, value]) =>
        html`<dt>${name}</dt>
          <dd><${Value} value=${value} form=${fields[name]} />${noteOf(name)}</dd>`,
    )}
  </dl>`;
}

export function Record({ record: { data, evidence, confidence, review = [] }, fields }) {
  function noteOf(name) {
    if (review.includes(name)) return html`<small class="doubt"> · ${t("to review", "por revisar")}</small>`;
    const unchecked = t("not checked against the text", "sin comprobar en el texto");
    return evidence.unchecked.includes(name) && html`<small class="quiet"> · ${unchecked}</small>`;
  }
  return html`<div class="record">
    <${Values} data=${data} fields=${fields} noteOf=${noteOf} />
    ${confidence != null && html`<p class="quiet id">${t("Confidence", "Confianza")}: ${percent(confidence, 0)}</p>`}
  </div>`;
}

const SEVERAL = t("tick “A message may hold several records”", "marca «Un mensaje puede tener varios registros»");

function partsOf({ reason, detail, objections }) {
  if (reason === "no_record" || reason === "empty") return [];
  return [...detail.split("; "), ...(objections.some(({ code }) => code.startsWith("several")) ? [SEVERAL] : [])];
}

/** Why a row is not saved. */
export function Reasons({ row }) {
  return row.rejections.map(
    (rejection) =>
      html`<p class="reason">
        <strong>${reasonName(rejection.reason)}</strong>
        ${partsOf(rejection).map((part, at) => html`<small>${at ? "; " : " "}${part}</small>`)}
      </p>`,
  );
}
