// Spreadsheets that people have filled in: one to teach a task from, and one to finish.
import { api, fileOf, form, save } from "../shared/api.js";
import { useAction, useLayoutEffect, useListener, useLoaded, useRef, useState } from "../shared/hooks.js";
import { copyOf } from "../shared/kept.js";
import { Button, Check, Choice, FileButton, html, Problem, Table, Verdict, Warnings } from "../shared/ui.js";
import { columnName, folded, t } from "../shared/words.js";
import { previewOf, Sample } from "./preview.js";

const keyOf = (name) =>
  folded(name)
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim();

/** How a file is read, with the sheet and the text column that a person may choose. */
function useSheet(file) {
  const [reading, setReading] = useState({});
  const [found, error] = useLoaded(() => previewOf(file, reading), [file, reading]);
  const columns = found?.columns.map((column) => [column, columnName(column)]) ?? [];
  const controls = html`${
      found?.sheets.length > 1 &&
      html`<${Choice}
        label=${t("Sheet")}
        options=${found.sheets.map((sheet) => [sheet, sheet])}
        value=${reading.sheet ?? found.sheet}
        onValue=${(sheet) => setReading({ sheet })}
      />`
    }
    <${Choice}
      label=${t("Column with the messages")}
      options=${[[undefined, ""], ...columns]}
      value=${reading.textColumn ?? found?.text_column ?? undefined}
      onValue=${(textColumn) => setReading({ ...reading, textColumn })}
    />`;
  return { found, error, reading, columns, controls };
}

/** Asks which sheet and columns hold the answers, unless that is plain. */
export function SheetToTeach({ file, names, onChosen, onCancel }) {
  const { found, error, reading, columns, controls } = useSheet(file);
  const [chosen, setChosen] = useState({});
  const headers = found?.columns ?? [];
  const columnOf = (name) =>
    name in chosen && (!chosen[name] || headers.includes(chosen[name]))
      ? chosen[name]
      : headers.find((one) => keyOf(one) === keyOf(name) || one.startsWith(`${name}.`));
  const lacking = names.filter((name) => !columnOf(name));
  const isTable = /\.(csv|tsv|xls[xmb]?|ods)$/i.test(file.name);
  const isPlain =
    !isTable ||
    (found && !(found.sheets.length > 1) && !lacking.length && !Object.keys({ ...chosen, ...reading }).length);
  useLayoutEffect(() => void (isPlain && onChosen({})), [isPlain]);
  if (isPlain || !found) return html`<${Problem} error=${isTable && error} />`;
  const mapped = Object.keys(chosen).length ? Object.fromEntries(names.map((name) => [name, columnOf(name)])) : null;
  const unfilled = lacking.join(", ");
  return html`<section class="source" aria-label=${file.name}>
    <h3>${t("Where are the answers in {name}?", { name: file.name })}</h3>
    <div class="line">
      ${controls}
      ${names.map(
        (name) =>
          html`<${Choice}
            label=${t("Column for {name}", { name })}
            options=${[[undefined, t("None")], ...columns]}
            value=${columnOf(name)}
            onValue=${(column) => setChosen({ ...chosen, [name]: column })}
          />`,
      )}
    </div>
    <${Sample} found=${found} />
    <${Problem} error=${error} />
    <${Warnings} lines=${[unfilled && t("With no column, this sheet teaches nothing of: {unfilled}", { unfilled })]} />
    <div class="line">
      <${Button} class="primary" onClick=${() => onChosen({ sheet: found.sheet, ...reading, columns: mapped })}>
        ${t("Teach it from these columns")}
      <//>
      <${Button} onClick=${onCancel}>${t("Cancel")}<//>
    </div>
  </section>`;
}

function Finished({ done: { file, result, lines } }) {
  const { filled, review, no_record: none, columns, warnings } = result;
  const card = useRef();
  useLayoutEffect(() => card.current.querySelector("button").focus(), []);
  return html`<section class="card" ref=${card}>
    <div class="line small title">
      <h2>${file.name}</h2>
      <${Verdict} tone="good">${t("Filled: {filled}", { filled })}<//>
      <${Verdict} tone="doubt">${t("To review: {review}", { review })}<//>
      <${Verdict} tone="idle">${t("No record: {none}", { none })}<//>
      <${Button} class="primary" onClick=${() => save(file)}>${t("Download")}<//>
    </div>
    <${Table}
      headers=${[t("Column"), t("Sure cells"), t("Doubtful cells")]}
      rows=${Object.entries(columns).map(([name, { sure, doubtful }]) => [name, sure, doubtful])}
    />
    <${Warnings} lines=${warnings} />
    <p class="quiet">
      ${t("Two columns are added: one says which rows to review, and the other why. Correct some of them and bring the sheet again, and it will fill more.")}
    </p>
    <details>
      <summary>${t("Details")}</summary>
      ${lines.map((line) => html`<p class="quiet">${line}</p>`)}
    </details>
  </section>`;
}

function ToFinish({ files }) {
  const { found, error: unread, reading, controls } = useSheet(files[0]);
  const [keepDoubtful, setKeepDoubtful] = useState(false);
  const [blankRows, setBlankRows] = useState("auto");
  const [done, setDone] = useState();
  const [isBusy, setBusy] = useState(false);
  const [guard, error] = useAction();
  const finish = guard(async () => {
    setDone();
    setBusy(true);
    const asked = form({ files, ...reading, keepDoubtful, blankRows });
    const answer = await api("fill", "POST", asked).finally(() => setBusy(false));
    setDone({ ...answer, file: fileOf(answer.file) });
  });
  return html`<section class="card">
      <h2>${files[0].name}</h2>
      ${
        found &&
        html`<${Sample} found=${found} />
          <div class="line">${controls}</div>`
      }
      <${Check}
        label=${t("Write the doubtful guesses too, in colour")}
        value=${keepDoubtful}
        onValue=${setKeepDoubtful}
      />
      <${Check}
        label=${t("Fill every blank row: none was left blank on purpose")}
        value=${blankRows === "skip"}
        onValue=${(isOn) => setBlankRows(isOn ? "skip" : "auto")}
      />
      <div class="line"><${Button} class="primary" onClick=${finish}>${t("Finish it")}<//></div>
      ${
        isBusy &&
        html`<progress aria-label=${t("Progress")} />
          <p class="quiet">${t("Learning from your rows, and then reading the others…")}</p>`
      }
      <${Problem} error=${error ?? unread} />
    </section>
    ${done && html`<${Finished} done=${done} />`}`;
}

export function Fill() {
  const [{ files, count = 0 }, set] = useState({});
  const [guard, error] = useAction();
  const isSheet = (file) => /\.(csv|tsv|xls[xmb]?|ods|jsonl?)$/i.test(file.name);
  const take = guard(async (given) => {
    const copies = await Promise.all(
      given.toSorted((one, other) => isSheet(other) - isSheet(one)).map((one) => copyOf(one)),
    );
    set({ files: copies, count: count + 1 });
  });
  useListener(window, "drop", ({ dataTransfer }) => dataTransfer.files.length && take([...dataTransfer.files]));
  return html`<h1>${t("Finish a half-filled sheet")}</h1>
    <section class="card">
      <div class="drop">
        <p>
          ${t("Drop a sheet that has a column of messages, and some rows already filled in. It learns from those and fills the rest. No cell of yours changes, and nothing leaves the service's machine.")}
        </p>
        <${FileButton} multiple label=${t("Choose the sheet, with any documents that it names")} onFiles=${take} />
      </div>
      <${Problem} error=${error} />
    </section>
    ${files && html`<${ToFinish} key=${count} files=${files} />`}`;
}
