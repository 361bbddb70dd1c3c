// The workbench: a line for each record, edited in place, and beside it the chosen one's message and form.
import { useAction, useFocus, useLayoutEffect, useListener, useMemo, useRef, useState } from "../shared/hooks.js";
import { Button, html, Problem, Verdict, Warnings } from "../shared/ui.js";
import { fieldName, originsOf, percent, reasonName, t } from "../shared/words.js";
import { doubtsOf, linesOf, startOf, useDraft } from "./draft.js";
import { Editor, Refused } from "./editor.js";
import { plain, Reasons } from "./evidence.js";
import { Grid } from "./grid.js";
import { Control, isNested, isTyped, kindOf } from "./values.js";

// A line is one number, since there may be a million: its row's position, and its place among that row's lines.
const PLACES = 1e6;
export const lineOf = (position, place = 0) => position * PLACES + place;
export const positionOf = (line) => Math.floor(line / PLACES);
export const placeOf = (line) => line % PLACES;

const isFigure = (form) => form && ["integer", "number"].includes(kindOf(form));
const widthOf = (name, form) =>
  Math.max(
    Math.min(name.length * 0.55 + 2.2, 14),
    !form ? 7 : isFigure(form) || kindOf(form) === "boolean" ? 5 : form.format === "date" ? 8.5 : 9.5,
  );

/** Its tone and its name. */
function verdictOf(row, { reason, review }) {
  if (row.suspect?.length) return ["doubt", t("May be wrong")];
  if (row.suspect) return row.records.length ? ["person", t("Taught")] : ["person", t("No record")];
  if (row.status === "pending") return row.failure ? ["bad", t("No answer")] : ["idle", t("Unread")];
  if (row.corrected && reason === "no_record") return ["person", t("No record")];
  if (reason)
    return [
      { no_record: "idle", empty: "idle", uncertain: "doubt", duplicate: "doubt" }[reason] ?? "bad",
      reasonName(reason),
    ];
  if (row.corrected) return ["person", row.approved ? t("Approved") : t("Corrected")];
  return review?.length ? ["doubt", t("To review")] : ["good", t("Saved")];
}

function Notes({ row, line, children }) {
  const [tone, name] = verdictOf(row, line);
  const unchecked = line.evidence?.unchecked?.map(fieldName).join(", ");
  const facts = [
    ...originsOf(row),
    // Rounding must not make a guess look certain.
    line.confidence != null &&
      t("Confidence: {confidence}", { confidence: percent(Math.min(line.confidence, 0.99), 0) }),
    unchecked && t("Not checked against the text: {unchecked}", { unchecked }),
  ];
  return html`<div class="line small"><${Verdict} tone=${tone}>${name}<//>${children}</div>
    <${Reasons} row=${row} />
    <${Warnings} lines=${[row.failure]} />
    <p class="quiet id">${facts.filter(Boolean).join(" · ")}</p>`;
}

/** It takes what is left of the window. */
function useTop(element) {
  const measure = () =>
    element.current.style.setProperty("--top", `${element.current.getBoundingClientRect().top + scrollY}px`);
  useLayoutEffect(measure);
  useListener(window, "resize", measure);
}

/**
 * A new `view` starts at the top. `rows` maps positions to the rows that are at hand, and `onView(positions)` asks for more. `actions` are what can be
 * done with ticked rows, each a label, a function of their positions that gives a report and those left, and a class.
 */
export function Bench({ view, form, lines, rows, pathOf, onView, onSaved, sort, onSort, actions, buttonsFor, status }) {
  const names = form.columns ?? Object.keys(form.fields);
  const [[chosen, column], setCursor] = useState([undefined, 0]);
  // A line that has gone leaves the cursor where it was.
  const last = useRef(0);
  const index = useMemo(
    () => Math.max(lines.includes(chosen) ? lines.indexOf(chosen) : Math.min(last.current, lines.length - 1), 0),
    [lines, chosen],
  );
  last.current = chosen === undefined ? 0 : index;
  const row = rows.get(positionOf(lines[index]));
  const [[from, to], setView] = useState([0, 0]);
  const wanted = [
    ...new Set([...lines.slice(Math.max(from - 10, 0), to + 20), ...lines.slice(index, index + 2)].map(positionOf)),
  ];
  useLayoutEffect(() => void onView?.(wanted), [wanted.join()]);

  const [ticked, setTicked] = useState(new Set());
  // The entry and the field whose cell is open, with what the draft was before.
  const [editing, setEditing] = useState();
  const [focusOn, setFocusOn] = useState();
  const [report, setReport] = useState();
  const [guard, error] = useAction();
  const [focus, table, element, anchor, visited] = [useFocus(), useRef(), useRef(), useRef(0), useRef(new Set())];
  const path = row && pathOf(row);
  const draft = useDraft({ form, row, start: row && startOf(row), path, onSaved: saved });
  const name = names[column];
  const entryAt = draft.entries.findIndex((one) => one.line === placeOf(lines[index]));
  useTop(element);
  useLayoutEffect(() => {
    last.current = 0;
    setCursor([undefined, column]);
    setTicked(new Set());
    setEditing();
    setFocusOn();
    setReport();
  }, [view]);

  function move([line, at], event) {
    if (line !== index) visited.current.clear();
    if (event?.shiftKey) tick(index, line, true);
    setCursor([lines[line], at]);
    setEditing();
    setFocusOn();
  }
  function tick(one, other, isOn) {
    const next = new Set(ticked);
    for (const line of lines.slice(Math.min(one, other), Math.max(one, other) + 1))
      next[isOn ? "add" : "delete"](positionOf(line));
    anchor.current = other;
    setTicked(next);
    setReport();
  }
  const toGrid = () => (setEditing(), setFocusOn(), focus(() => table.current));

  function saved(now, where) {
    onSaved(now);
    const isDone = (one) =>
      one?.position === now.position || (where === "form" && (one?.corrected || one?.text === now.text));
    const next = lines.findIndex((line, at) => at > index && !isDone(rows.get(positionOf(line))));
    if (next >= 0) move([next, column]);
    if (next >= 0 && where === "form") setFocusOn({ what: "field" });
    else toGrid();
  }
  function edit(at, field, typed) {
    if (!row || (field && !form.fields[field])) return;
    if (!field || at < 0 || isNested(form.fields[field]))
      return setFocusOn({ what: "field", at: Math.max(at, 0), name: field });
    const line = lines.indexOf(lineOf(row.position, draft.entries[at].line));
    if (line < 0) return setFocusOn({ what: "field", at, name: field });
    setCursor([lines[line], names.indexOf(field)]);
    setEditing({ at, field, before: draft.edits[row.position] });
    visited.current.add(`${at} ${field}`);
    const isReplaced = typed && isTyped(form.fields[field]) && form.fields[field].format !== "date";
    if (isReplaced) draft.type(at, field, typed);
    focus(() => {
      const control = table.current.querySelector("td [name]");
      if (!isReplaced) control?.select?.();
      return control;
    });
  }
  useLayoutEffect(() => {
    const { from, field, at = entryAt } = draft.error ?? {};
    if (from === "cell" && field && form.fields[field] && !isNested(form.fields[field])) edit(at, field);
  }, [draft.error]);

  /** A save answers for the whole message, so each of its doubted cells is opened first. */
  function commit() {
    const doubted = draft.entries.flatMap((entry, at) => doubtsOf(entry).map((field) => [at, field]));
    const next = doubted.find(([at, field]) => form.fields[field] && !visited.current.has(`${at} ${field}`));
    if (next) return edit(...next);
    if (draft.isChanged || row.rejections.length || doubted.length) return draft.save("cell");
    toGrid();
  }
  function onCellKey(event) {
    if (!["Enter", "Escape", "Tab"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") return event.repeat || commit();
    if (event.key === "Escape") return (editing.before ? draft.set(() => editing.before) : draft.discard(), toGrid());
    const editable = names.filter((one) => form.fields[one] && !isNested(form.fields[one]));
    const next = editable[editable.indexOf(name) + (event.shiftKey ? -1 : 1)];
    if (next) edit(editing.at, next);
    else if (!event.shiftKey) commit();
  }
  function onKey(event) {
    const { key, shiftKey, ctrlKey, metaKey, altKey } = event;
    // A digit then sends the selected words to a field.
    if (!row || (/^\d$/.test(key) && element.current.querySelector(".takers"))) return;
    if (key === "a" && (ctrlKey || metaKey)) tick(0, lines.length - 1, true);
    else if (key === " ") tick(index, index, !ticked.has(row.position));
    else if (key === "Escape") (setTicked(new Set()), draft.discard());
    else if (key === "Enter" && shiftKey) setFocusOn({ what: "field", at: Math.max(entryAt, 0), name });
    else if (key === "Enter" || key === "F2") event.repeat || edit(entryAt, name);
    else if (key.length === 1 && ctrlKey === altKey && !metaKey) edit(entryAt, name, key);
    else return;
    event.preventDefault();
  }

  function lineAt(at) {
    const [key, one] = [lines[at], rows.get(positionOf(lines[at]))];
    const line = one && (linesOf(one)[placeOf(key)] ?? {});
    const [tone, verdict] = one ? verdictOf(one, line) : [];
    const unsaved = draft.edits[positionOf(key)]?.find((entry) => entry.line === placeOf(key));
    const doubts = one ? [...doubtsOf(line), ...(one.suspect ?? [])] : [];
    function cell(field) {
      if (at === index && editing?.field === field && draft.entries[editing.at]) {
        const bound = { entry: draft.entries[editing.at], onValue: (value) => draft.type(editing.at, field, value) };
        return {
          class: "editing",
          content: html`<${Control} name=${field} form=${form.fields[field]} onKeyDown=${onCellKey} ...${bound} />`,
        };
      }
      const isChanged =
        unsaved &&
        !isNested(form.fields[field] ?? { type: [] }) &&
        (field in unsaved.typed || unsaved.data[field] !== line.data?.[field]);
      const value = isChanged ? { ...unsaved.data, ...unsaved.typed }[field] : line?.data?.[field];
      const state = isChanged ? "unsaved" : doubts.includes(field) ? (tone === "bad" ? "bad" : "doubt") : "";
      const content = plain(value, form.fields[field]);
      return {
        content,
        title: content,
        class: `${state} ${isFigure(form.fields[field]) || typeof value === "number" ? "figure" : ""}`,
        "aria-invalid": ["bad", "doubt"].includes(state) || null,
      };
    }
    const isTicked = ticked.has(positionOf(key));
    const onClick = ({ shiftKey }) => tick(shiftKey ? anchor.current : at, at, !isTicked);
    return {
      key,
      "aria-selected": isTicked,
      head: html`<input
          type="checkbox"
          tabindex="-1"
          checked=${isTicked}
          onClick=${onClick}
          aria-label=${t("Tick line {place}", { place: at + 1 })}
        />
        ${one && html`<${Verdict} tone=${unsaved ? "doubt" : tone}>${unsaved ? t("Not saved yet") : verdict}<//>`}`,
      cells: [...names.map(cell), { content: one?.text.slice(0, 200), class: "text" }],
    };
  }

  const act = (work) =>
    guard(async () => {
      const { said, left = [] } = (await work([...ticked], setReport)) ?? {};
      if (!said) return;
      draft.discard([...ticked]);
      setTicked(new Set(left));
      setReport(said);
      toGrid();
    });
  const isAll = useMemo(() => lines.length > 0 && lines.every((line) => ticked.has(positionOf(line))), [lines, ticked]);
  const columns = [
    ...names.map((field) => ({
      title: fieldName(field),
      width: widthOf(fieldName(field), form.fields[field]),
      class: isFigure(form.fields[field]) ? "figure" : null,
      sort: sort?.field === field ? (sort.descending ? "descending" : "ascending") : null,
      onSort: onSort && (() => onSort(field)),
    })),
    { title: t("Message"), width: 18, class: "text" },
  ];
  const isAcceptable =
    row &&
    !draft.isChanged &&
    !row.corrected &&
    startOf(row).length > 0 &&
    row.rejections.every(({ reason }) => reason === "uncertain");
  const keys = t("Enter edits a cell · Space ticks a line · Shift+Enter goes to the form");
  return html`<div class="bench ${row?.parts.some((one) => one.page) ? "paged" : ""}" ref=${element}>
    <div class="sheet">
      <${Grid}
        label=${t("Records")}
        count=${lines.length}
        corner=${html`<input
            type="checkbox"
            checked=${isAll}
            onClick=${() => tick(0, lines.length - 1, !isAll)}
            aria-label=${t("Tick all")}
          />
          ${t("Status")}`}
        columns=${columns}
        lineAt=${lineAt}
        cursor=${[index, column]}
        onCursor=${move}
        onView=${setView}
        view=${view}
        onKey=${onKey}
        onOpen=${() => editing || edit(entryAt, name)}
        tableRef=${table}
      />
      <footer>
        ${draft.error?.from === "cell" && html`<${Refused} draft=${draft} onPut=${edit} />`}
        <${Problem} error=${error} />
        <div class="line small">
          <span role="status">${report ?? (ticked.size ? t("Ticked: {count}", { count: ticked.size }) : status)}</span>
          ${ticked.size > 0 ? actions.map(([label, work, kind]) => html`<${Button} class=${kind} onClick=${act(work)}>${label}<//>`) : html`<span class="quiet keys">${keys}</span>`}
        </div>
      </footer>
    </div>
    <aside aria-label=${t("The chosen message")}>
      ${lines.length === 0 && html`<p class="quiet">${t("There is nothing here.")}</p>`}
      ${
        row &&
        html`<${Editor}
          key=${row.position}
          form=${form}
          row=${row}
          path=${path}
          draft=${draft}
          field=${name}
          focusOn=${focusOn}
          saveLabel=${isAcceptable ? t("Accept") : null}
          onCancel=${() => (draft.discard(), toGrid())}
          above=${html`<${Notes} row=${row} line=${linesOf(row)[placeOf(lines[index])] ?? {}}>
            ${buttonsFor(row).map(([label, work, kind]) => html`<${Button} class=${kind} onClick=${guard(async () => (await work(), toGrid()))}>${label}<//>`)}
          <//>`}
        />`
      }
    </aside>
  </div>`;
}
