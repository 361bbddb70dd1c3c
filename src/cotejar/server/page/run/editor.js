// A message beside the form in which a person says what it holds, by typing or by selecting its words.
import { api, query } from "../shared/api.js";
import { useAction, useFocus, useLayoutEffect, useListener, useRef, useState } from "../shared/hooks.js";
import { Button, html, Problem } from "../shared/ui.js";
import { fieldName, t, yesOrNo } from "../shared/words.js";
import { doubtsOf } from "./draft.js";
import { marksOfObjections, Message } from "./evidence.js";
import { Control, entryOf, isTyped } from "./values.js";

const MOST_SELECTED = 500;

/** A value that was changed, or has no evidence, is marked where its words first stand. */
function marksOf(entries, text) {
  const found = (words) => {
    const at = words?.length > 1 ? text.toLowerCase().indexOf(words.toLowerCase()) : -1;
    const start = Array.from(text.slice(0, at)).length;
    // 15 is not in 150.
    const isPart = /\d/.test(words) && /\d/.test((text[at - 1] ?? "") + (text[at + words.length] ?? ""));
    return at >= 0 && !isPart && { start, end: start + Array.from(words).length };
  };
  return entries.flatMap(({ data, typed, evidence }) => {
    const spans = Object.entries(evidence?.spans ?? {}).filter(([field, span]) => span && !(field in typed));
    const others = Object.entries({ ...data, ...typed })
      .filter(([field, value]) => ["string", "number"].includes(typeof value) && !spans.some(([one]) => one === field))
      .map(([field, value]) => [field, found(String(value).trim())]);
    return [...spans, ...others].flatMap(([field, span]) => (span ? [{ field, ...span }] : []));
  });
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

const Offer = ({ choices }) =>
  html`<div class="line small">
    ${choices.map(([label, onClick, isOn]) => html`<${Button} onClick=${onClick} aria-pressed=${isOn}>${label}<//>`)}
  </div>`;

/** Why a save was refused, and the ways on from there. */
export function Refused({ draft: { error, put, save }, onPut }) {
  const answer = (value) => () => (put(error.at, error.field, value), onPut?.(error.at, error.field));
  const insist = () => save(error.from, { confirm: true });
  return html`<${Problem} error=${error} />
    ${error.options && html`<${Offer} choices=${error.options.map((one) => [yesOrNo(one), answer(one)])} />`}
    ${error.confirmable && html`<${Offer} choices=${[[t("Save it all the same"), insist]]} />`}`;
}

/** `focusOn.what` is "field", "save" or "none", and each new `focusOn` moves the focus. `field` is the one to show. */
export function Editor({ form, row, path, draft, field, focusOn, saveLabel, onCancel, above, children }) {
  const { entries, error } = draft;
  const fields = Object.entries(form.fields);
  const [guard, unread, setUnread] = useAction();
  const [focus, element, message] = [useFocus(), useRef(), useRef()];
  // The record that selected words go to, and the field that a person clicked in for them beforehand.
  const [active, aimed] = [useRef(0), useRef()];
  const [words, selected] = useSelected(message);

  const find = (selector) => element.current?.querySelector(selector);
  const control = (at, name) =>
    element.current
      ?.querySelectorAll(".entry")
      [at]?.querySelector(
        `:scope > [name="${CSS.escape(name)}"], :scope > :not(fieldset) > [name="${CSS.escape(name)}"]`,
      );
  useLayoutEffect(() => {
    if (!focusOn) return;
    const doubted = () => find("[aria-invalid=true]") ?? find("[name]");
    const target =
      focusOn.what === "field" ? control(focusOn.at ?? 0, focusOn.name ?? "") : find(`[value=${focusOn.what}]`);
    (target ?? doubted() ?? find("[value=save]")).focus();
  }, [focusOn]);
  useLayoutEffect(() => {
    if (error?.from !== "form") return;
    if (error.field) control(error.at ?? active.current, error.field)?.focus();
    find("[role=alert]").scrollIntoView({ block: "nearest" });
  }, [error]);

  function put(at, name, value) {
    draft.put(at, name, value);
    focus(() => control(at, name));
  }
  const take = guard(async (name, text) => {
    aimed.current = null;
    const { value } = await api(`${path}/value?${query({ field: name, words: text })}`);
    getSelection().removeAllRanges();
    put(Math.min(active.current, entries.length - 1), name, value);
  });
  const takers = words ? fields.filter(([, one]) => isTyped(one) || one.enum).map(([name]) => name) : [];
  useListener(document, "keydown", (event) => {
    const name =
      /^[1-9]$/.test(event.key) && !event.ctrlKey && !event.altKey && !event.metaKey && takers[event.key - 1];
    if (name && selected()) (event.preventDefault(), take(name, selected()));
  });
  useListener(document, "pointerup", () => aimed.current && selected() && take(aimed.current, selected()));
  function type(at, name, value) {
    // Whoever typed in a field has finished with it, so the next selection is for another.
    aimed.current = null;
    setUnread();
    draft.type(at, name, value);
  }

  function onKeyDown(event) {
    if (event.key === "Escape") onCancel?.();
    if (event.key === "Tab") aimed.current = null;
    // A key that is held, like a double click, would answer for the next message unseen.
    if (event.key === "Enter" && event.repeat) return event.preventDefault();
    // Enter in a list submits nothing by itself.
    if (event.key !== "Enter" || !event.target.matches("select, fieldset")) return;
    event.preventDefault();
    element.current.requestSubmit();
  }
  function add() {
    draft.set((all) => [...all, entryOf()]);
    active.current = entries.length;
    focus(() => control(entries.length, fields[0][0]));
  }
  function remove(at) {
    draft.set((all) => all.toSpliced(at, 1));
    focus(() => find("[value=save]"));
  }
  // A catalogue's row is named in a column of its own, and the field stays as it is written.
  function candidatesFor(entry, at) {
    const match = (column, key) => () => {
      draft.change(at, ({ matched }) => ({ matched: { ...matched, [column]: key } }));
      focus(() => find("[value=save]"));
    };
    const offering = (entry.objections ?? []).filter(({ path, params }) => path in form.fields && params.candidates);
    return offering.map(({ path, params: { candidates, nearest, column } }) => {
      const choice = (one, place) =>
        column
          ? [nearest[place], match(column, one), entry.matched?.[column] === one]
          : [one, () => put(at, path, one)];
      return html`<${Offer} choices=${candidates.map(choice)} />`;
    });
  }
  const isDoubted = (entry, name) =>
    [...doubtsOf(entry), ...(row.suspect ?? [])].includes(name) && !(name in entry.typed);

  return html`<${Message}
      row=${row}
      path=${path}
      field=${field}
      marks=${[...marksOfObjections([...row.records, ...row.rejections]), ...marksOf(entries, row.text)]}
      messageRef=${message}
    >
      ${
        takers.length > 0 &&
        html`<div class="line small takers" onMouseDown=${(event) => event.preventDefault()}>
          <span class="quiet">${t("Put the selected words in:")}</span>
          ${takers.map((name, at) => html`<${Button} onClick=${() => take(name, words)}>${fieldName(name)} ${at < 9 && html`<kbd>${at + 1}</kbd>`}<//>`)}
        </div>`
      }
      <${Problem} error=${unread} />
    <//>
    <form
      ref=${element}
      onSubmit=${(event) => (event.preventDefault(), draft.save("form"))}
      onKeyDown=${onKeyDown}
      onClickCapture=${ignoreSecondClick}
    >
      ${above}
      ${entries.map(
        (entry, at) =>
          html`<div class="entry" onFocusIn=${() => (active.current = at)}>
            ${fields.map(
              ([name, one]) =>
                html`<${Control}
                  name=${name}
                  form=${one}
                  entry=${entry}
                  aria-invalid=${isDoubted(entry, name)}
                  onValue=${(value) => type(at, name, value)}
                  onPointerDown=${() => ([active.current, aimed.current] = [at, isTyped(one) && name])}
                />`,
            )}
            ${form.many && html`<${Button} class="plain" onClick=${() => remove(at)}>${t("Remove this record")}<//>`}
          </div>`,
      )}
      ${entries.map(candidatesFor)}
      <footer>
        ${error?.from === "form" && html`<${Refused} draft=${draft} onPut=${(at, name) => focus(() => control(at, name))} />`}
        <div class="line small">
          <button class="primary" value="save">${saveLabel ?? t("Save")}</button>
          ${form.many && html`<${Button} onClick=${add}>${t("Add a record")}<//>`}
          <${Button} value="none" onClick=${() => draft.save("form", { records: [] })}> ${t("It holds no record")} <//>
          ${children}
        </div>
      </footer>
    </form>`;
}
