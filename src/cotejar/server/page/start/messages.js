// The first step: files and pasted text, and how each was read.
import { useAction, useListener } from "../shared/hooks.js";
import { Button, Check, Choice, FileButton, html, Input, Problem, Table, Warnings } from "../shared/ui.js";
import { number, t } from "../shared/words.js";
import { SPLITS } from "./paste.js";
import { isUnclear, WHICH_COLUMN } from "./sources.js";

const [SHOWN_ROWS, OPEN_SOURCES] = [5, 3];
// Other rows mean other columns.
const NO_COLUMNS = { textColumn: undefined, dateColumn: undefined, keepColumns: undefined };
const TEXT_SPLITS = [
  [undefined, t("As it seems", "Según parezca")],
  ["lines", t("Each line", "Cada línea")],
  ["whole", t("All of it", "Todo el texto")],
  ["chat", t("Each chat message", "Cada turno del chat")],
];
const EMPTY = t("It holds no messages.", "No contiene ningún mensaje.");
const ONE_MESSAGE = t("One message is", "Un mensaje es");

// The service names a column that has no header in English.
const titled = (column) => column.replace(/^column (?=\d+$)/, t("Column ", "Columna "));

function clipped(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? "");
  return html`<span class="lines">${text.length > 200 ? `${text.slice(0, 200)}…` : text}</span>`;
}

function Reading({ source: { file, paste, options, choose }, found }) {
  const { columns = [], sheets = [], text_column: textColumn } = found ?? {};
  const anew = (name) => (value) => choose({ ...NO_COLUMNS, [name]: value });
  const header = paste?.header ?? options.header ?? found?.has_header;
  const choices = [[undefined, ""], ...columns.map((column) => [column, titled(column)])];
  const [others, kept] = [columns.filter((column) => column !== textColumn), options.keepColumns ?? []];
  const keep = (column) => (isKept) =>
    choose({ keepColumns: others.filter((one) => (one === column ? isKept : kept.includes(one))) });
  return html`<div class="line">
      ${paste && html`<${Choice} label=${ONE_MESSAGE} options=${SPLITS} value=${paste.split} onValue=${anew("split")} />`}
      ${
        /\.txt$/i.test(file.name) &&
        html`<${Choice}
          label=${ONE_MESSAGE}
          options=${TEXT_SPLITS}
          value=${options.readAs}
          onValue=${anew("readAs")}
        />`
      }
      ${
        sheets.length > 1 &&
        html`<${Choice}
          label=${t("Sheet", "Hoja")}
          options=${sheets.map((sheet) => [sheet, sheet])}
          value=${options.sheet ?? found.sheet}
          onValue=${(sheet) => choose({ ...NO_COLUMNS, header: undefined, sheet })}
        />`
      }
      ${
        columns.length > 1 &&
        html`<${Choice}
            label=${t("Column with the messages", "Columna de los mensajes")}
            options=${choices}
            value=${options.textColumn ?? textColumn}
            onValue=${(column) => choose({ textColumn: column })}
          />
          <${Choice}
            label=${t("Column with their dates", "Columna de sus fechas")}
            options=${choices}
            value=${options.dateColumn}
            onValue=${(column) => choose({ dateColumn: column })}
          />`
      }
      ${
        header != null &&
        html`<${Check}
          label=${t("The first row is a header", "La primera fila es un encabezado")}
          value=${header}
          onValue=${anew("header")}
        />`
      }
    </div>
    ${
      others.length > 0 &&
      html`<fieldset class="line">
        <legend>
          ${t("Columns to copy to the result (not sent to the model)", "Columnas que se copian al resultado (no se envían al modelo)")}
        </legend>
        ${others.map((one) => html`<${Check} label=${titled(one)} value=${kept.includes(one)} onValue=${keep(one)} />`)}
      </fieldset>`
    }`;
}

function Source({ source, isOpen, onRemove }) {
  const { found, error } = source.preview ?? source.earlier ?? {};
  const name = source.paste ? t("Pasted", "Pegado") : source.file.name;
  const unclear = isUnclear(source.preview);
  const rows = found?.rows.slice(0, SHOWN_ROWS).map((row) => found.columns.map((column) => clipped(row[column])));
  const isChosen = Object.values(source.options).some((value) => value !== undefined);
  return html`<section class="source" aria-label=${name}>
    <div class="line small">
      <strong>${name}</strong>
      <span class="quiet">
        ${
          source.preview
            ? found && [number(found.row_count), !source.paste && found.read_as].filter(Boolean).join(" · ")
            : t("Reading…", "Leyendo…")
        }
      </span>
      <${Button} onClick=${onRemove}>${t("Remove", "Quitar")}<//>
    </div>
    <${Problem} error=${error} />
    <${Warnings} lines=${[...(found?.warnings ?? []), unclear && WHICH_COLUMN, found?.row_count === 0 && EMPTY]} />
    ${
      (isOpen || unclear || isChosen) &&
      html`${rows?.length > 0 && html`<${Table} headers=${found.columns.map(titled)} rows=${rows} />`}
        <${Reading} source=${source} found=${found} />`
    }
  </section>`;
}

export function Messages({ sources, children }) {
  const [guard, error] = useAction();
  const add = guard(sources.add);
  useListener(window, "drop", ({ dataTransfer }) => dataTransfer.files.length && add([...dataTransfer.files]));
  const isRead = sources.list.length > 0 && sources.list.every((one) => one.preview);
  const count = number(sources.list.reduce((sum, one) => sum + (one.preview?.found?.row_count ?? 0), 0));
  const onInput = ({ target, inputType }) => sources.setText(target.value, inputType === "insertFromPaste");
  return html`<section class="card">
    <h2>${t("1. Your messages", "1. Tus mensajes")}</h2>
    <div class="drop">
      <p>
        ${t(
          "Drop files here: Excel, CSV, mail, PDF, Word, scans, photos, WhatsApp chats or text",
          "Suelta aquí los archivos: Excel, CSV, correo, PDF, Word, escaneos, fotos, chats de WhatsApp o texto",
        )}
      </p>
      <${FileButton} label=${t("Choose files", "Elegir archivos")} multiple onFiles=${add} />
    </div>
    <${Input}
      as="textarea"
      rows="4"
      label=${t("Or paste messages: lines, paragraphs, a list or cells", "O pega los mensajes: líneas, párrafos, una lista o celdas")}
      value=${sources.text}
      onInput=${onInput}
    />
    <${Problem} error=${error} />
    <div class="line small">
      <strong aria-live="polite">${isRead && t(`Messages read: ${count}`, `Mensajes leídos: ${count}`)}</strong>
      ${sources.list.length > 1 && html`<${Button} onClick=${sources.clear}>${t("Clear them all", "Vaciar todo")}<//>`}
    </div>
    <div class=${sources.list.length > 10 ? "many" : null}>
      ${sources.list.map(
        (source, at) =>
          html`<${Source}
            key=${source.key}
            source=${source}
            isOpen=${at < OPEN_SOURCES}
            onRemove=${() => (source.paste ? sources.setText("") : sources.remove(source.key))}
          />`,
      )}
    </div>
    ${children}
  </section>`;
}
