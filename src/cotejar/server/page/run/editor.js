// A message beside the form in which a person says what it holds, by typing or by selecting its words.
import { api, query } from "../shared/api.js";
import {
  useAction,
  useFocus,
  useKeys,
  useLatest,
  useLayoutEffect,
  useListener,
  useRef,
  useState,
} from "../shared/hooks.js";
import { Button, html, Problem } from "../shared/ui.js";
import { exact, t, yesOrNo } from "../shared/words.js";
import { marksOfObjections, Message } from "./evidence.js";
import { Control, isTyped, valueOf } from "./values.js";

const MOST_SELECTED = 500;

/** What the form opens with: the saved records, and the drafts of those that were not. */
export const startOf = (row) => [
  ...row.records,
  ...row.rejections
    .filter(({ draft }) => draft && typeof draft === "object")
    .map(({ draft, objections }) => ({ data: draft, objections })),
];

function explained({ reason, field, rule, message }, schema) {
  const limit = schema.properties?.[field]?.[rule];
  if (reason === "not_in_source")
    return t(`${field}: that value is not in the message.`, `${field}: ese valor no está en el mensaje.`);
  if (rule === "null") return t(`${field} needs a value.`, `Falta el valor de ${field}.`);
  if (rule === "type" || rule === "format") return t(`${field} is not well written.`, `${field} no está bien escrito.`);
  if (rule === "minimum" && limit != null)
    return t(`${field} must be ${exact(limit)} or more.`, `${field} debe ser ${exact(limit)} o más.`);
  if (rule === "maximum" && limit != null)
    return t(`${field} must be ${exact(limit)} or less.`, `${field} debe ser ${exact(limit)} o menos.`);
  return message;
}

/** A value that was changed, or has no evidence, is marked where its words first stand. */
function marksOf(entries, text) {
  const found = (words) => {
    const at = words?.length > 1 ? text.toLowerCase().indexOf(words.toLowerCase()) : -1;
    const start = Array.from(text.slice(0, at)).length;
    return at >= 0 && { start, end: start + Array.from(words).length };
  };
  return entries.flatMap(({ data, typed, evidence }) =>
    Object.entries({ ...data, ...typed }).flatMap(([field, value]) => {
      const span = (!(field in typed) && evidence?.spans[field]) || (typeof value === "string" && found(value.trim()));
      return span ? [{ field, ...span }] : [];
    }),
  );
}

function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.matches("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

function useSelected(message) {
  const [words, setWords] = useState("");
  function selected() {
    const selection = getSelection();
    const isInside = [selection.anchorNode, selection.focusNode].every((node) => message.current?.contains(node));
    return isInside
      ? selection
          .toString()
          .replace(/^[\s,;:¿¡]+|[\s,;:?!]+$/g, "")
          .slice(0, MOST_SELECTED)
      : "";
  }
  useListener(document, "selectionchange", () => setWords(selected()));
  return [words, selected];
}

/** `start` holds the records that it opens with. `focusOn` is "field", "save" or "none". */
export function Editor({ job, row, start, focusOn, saveLabel, onSaved, onCancel, above, children }) {
  const { schema, many, fields: all } = job.result;
  const fields = Object.entries(all);
  const path = `jobs/${job.id}/rows/${row.position}`;
  const opened = (start.length ? start : [{ data: {} }]).slice(0, many ? undefined : 1);
  const [entries, setEntries] = useState(opened.map((record) => ({ ...record, typed: {} })));
  const [guard, error, setError] = useAction();
  const [focus, form, message] = [useFocus(), useRef(), useRef()];
  // The record that selected words go to, and the field that a person chose for them beforehand.
  const [active, aimed] = [useRef(0), useRef()];
  const [words, selected] = useSelected(message);
  const latest = useLatest(entries);

  const control = (at, name) =>
    form.current?.querySelectorAll(".entry")[at]?.querySelector(name ? `[name="${CSS.escape(name)}"]` : "[name]");
  useLayoutEffect(() => {
    if (focusOn) (focusOn === "field" ? control(0) : form.current.querySelector(`[value=${focusOn}]`)).focus();
  }, []);

  function change(at, changed) {
    setError();
    setEntries((before) => before.with(at, { ...before[at], ...changed(before[at]) }));
  }
  const type = (at, name, value) => change(at, ({ typed }) => ({ typed: { ...typed, [name]: value } }));
  function put(at, name, value) {
    change(at, ({ data, typed: { [name]: _, ...typed }, evidence, objections }) => ({
      objections: objections?.filter(({ path }) => path !== name),
      data: { ...data, [name]: value },
      typed,
      evidence: evidence && { spans: { ...evidence.spans, [name]: null } },
    }));
    focus(() => control(at, name));
  }
  const take = guard(async (name, text) => {
    aimed.current = null;
    const { value } = await api(`${path}/value?${query({ field: name, words: text })}`);
    getSelection().removeAllRanges();
    put(Math.min(active.current, entries.length - 1), name, value);
  });
  const takers = words ? fields.filter(([, one]) => isTyped(one) || one.enum).map(([name]) => name) : [];
  useKeys(Object.fromEntries(takers.slice(0, 9).map((name, at) => [at + 1, () => take(name, words)])));
  useListener(document, "pointerup", () => aimed.current && selected() && take(aimed.current, selected()));
  const aim = (at, name) => () => ([active.current, aimed.current] = [at, isTyped(all[name]) && name]);

  function recordOf(entry, at) {
    const pairOf = ([name, one]) => {
      try {
        return [name, valueOf(entry, name, one, row.text)];
      } catch (failure) {
        throw Object.assign(failure, { field: name, at });
      }
    };
    return { ...Object.fromEntries(fields.map(pairOf)), ...entry.matched };
  }
  const save = (records, confirm = false) =>
    guard(async () => {
      try {
        onSaved(await api(`${path}/correction`, "PUT", { records: records ?? latest.current.map(recordOf), confirm }));
      } catch (failure) {
        if (failure.field) focus(() => control(failure.at ?? active.current, failure.field));
        throw Object.assign(failure, { message: explained(failure, schema) });
      }
    });

  function onKeyDown(event) {
    if (event.key === "Escape") onCancel?.();
    // A key that is held, like a double click, would answer for the next message unseen.
    if (event.key === "Enter" && event.repeat) return event.preventDefault();
    // Enter in a list submits nothing by itself.
    if (event.key !== "Enter" || !event.target.matches("select")) return;
    event.preventDefault();
    form.current.requestSubmit();
  }
  function add() {
    setEntries([...entries, { data: {}, typed: {} }]);
    active.current = entries.length;
    focus(() => control(entries.length));
  }
  function remove(at) {
    setEntries(entries.toSpliced(at, 1));
    focus(() => form.current.querySelector("[value=save]"));
  }
  const offer = (choices) =>
    html`<div class="line small">
      ${choices.map(([label, onClick, isOn]) => html`<${Button} onClick=${onClick} aria-pressed=${isOn}>${label}<//>`)}
    </div>`;
  // A catalogue's row is named in a column of its own, and the field stays as it is written.
  function candidatesFor(entry, at) {
    const match = (column, key) => () => {
      change(at, ({ matched }) => ({ matched: { ...matched, [column]: key } }));
      focus(() => form.current.querySelector("[value=save]"));
    };
    const offering = (entry.objections ?? []).filter(({ path, params }) => path in all && params.candidates);
    return offering.map(({ path, params: { candidates, nearest, column } }) =>
      offer(
        candidates.map((one, place) =>
          column
            ? [nearest[place], match(column, one), entry.matched?.[column] === one]
            : [one, () => put(at, path, one)],
        ),
      ),
    );
  }
  const isDoubted = ({ objections = [], typed }, name) =>
    objections.some(({ path }) => path === name) && !(name in typed);

  return html`<${Message}
      id=${row.id}
      text=${row.text}
      marks=${[...marksOfObjections(row.rejections), ...marksOf(entries, row.text)]}
      messageRef=${message}
    >
      ${
        takers.length > 0 &&
        html`<div class="line small takers" onMouseDown=${(event) => event.preventDefault()}>
          <span class="quiet">${t("Put the selected words in:", "Poner lo seleccionado en:")}</span>
          ${takers.map((name, at) => html`<${Button} onClick=${() => take(name, words)}>${name} ${at < 9 && html`<kbd>${at + 1}</kbd>`}<//>`)}
        </div>`
      }
    <//>
    <form ref=${form} onSubmit=${save()} onKeyDown=${onKeyDown} onClickCapture=${ignoreSecondClick}>
      ${above}
      ${entries.map(
        (entry, at) =>
          html`<div class="line entry" onFocusIn=${() => (active.current = at)}>
            ${fields.map(
              ([name, one]) =>
                html`<${Control}
                  name=${name}
                  form=${one}
                  entry=${entry}
                  aria-invalid=${isDoubted(entry, name)}
                  onValue=${(value) => type(at, name, value)}
                  onPointerDown=${aim(at, name)}
                  onKeyUp=${(event) => event.key === "Tab" && aim(at, name)()}
                />`,
            )}
            ${many && html`<${Button} onClick=${() => remove(at)}>${t("Remove", "Quitar")}<//>`}
          </div>`,
      )}
      ${entries.map(candidatesFor)}
      <${Problem} error=${error} />
      ${error?.options && offer(error.options.map((one) => [yesOrNo(one), () => put(error.at, error.field, one)]))}
      <div class="line">
        <button class="primary" value="save">${saveLabel ?? t("Save", "Guardar")}</button>
        ${error?.confirmable && html`<${Button} onClick=${save(null, true)}>${t("Save it all the same", "Guardar de todos modos")}<//>`}
        ${many && html`<${Button} onClick=${add}>${t("Add a record", "Añadir un registro")}<//>`}
        <${Button} value="none" onClick=${save([])}>${t("It holds no record", "No hay registro")}<//>
        ${onCancel && html`<${Button} onClick=${onCancel}>${t("Cancel", "Cancelar")}<//>`} ${children}
      </div>
    </form>`;
}
