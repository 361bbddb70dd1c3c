// The first step: files and pasted text, and how each was read.
import { useAction, useListener } from "../shared/hooks.js";
import { Button, Check, Choice, FileButton, html, Input, Problem, Warnings } from "../shared/ui.js";
import { columnName, number, t } from "../shared/words.js";
import { SPLITS } from "./paste.js";
import { Sample } from "./preview.js";
import { isUnclear, WHICH_COLUMN } from "./sources.js";

const OPEN_SOURCES = 5;
// Other rows mean other columns.
const NO_COLUMNS = { textColumn: undefined, dateColumn: undefined, idColumn: undefined, keepColumns: undefined };
const TEXT_SPLITS = [
  [undefined, t("As it seems")],
  ["lines", t("Each line")],
  ["whole", t("All of it")],
  ["chat", t("Each chat message")],
];
const EMPTY = t("It holds no messages.");
const ONE_MESSAGE = t("One message is");

const DATE_ORDERS = [
  [undefined, t("As it seems")],
  ["dmy", t("Day first")],
  ["mdy", t("Month first")],
];

function Reading({ source: { file, paste, options, choose }, found }) {
  const { columns = [], sheets = [], text_column: textColumn } = found ?? {};
  const titled = (column) => columnName(column, found?.is_mail);
  // A mail's column is copied under its name in the page's language.
  const copied = (column) => (found.is_mail ? titled(column) : column);
  const anew = (name) => (value) => choose({ ...NO_COLUMNS, [name]: value });
  const header = paste?.header ?? options.header ?? found?.has_header;
  const choices = [[undefined, ""], ...columns.map((column) => [column, titled(column)])];
  const [others, kept] = [columns.filter((column) => column !== textColumn), options.keepColumns ?? []];
  const keep = (column) => (isKept) =>
    choose({ keepColumns: others.filter((one) => (one === column ? isKept : kept.includes(copied(one)))).map(copied) });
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
          label=${t("Sheet")}
          options=${sheets.map((sheet) => [sheet, sheet])}
          value=${options.sheet ?? found.sheet}
          onValue=${(sheet) => choose({ ...NO_COLUMNS, header: undefined, sheet })}
        />`
      }
      ${
        columns.length > 1 &&
        html`<${Choice}
            label=${t("Column with the messages")}
            options=${choices}
            value=${options.textColumn ?? textColumn}
            onValue=${(column) => choose({ textColumn: column })}
          />
          <${Choice}
            label=${t("Column with their dates")}
            options=${choices}
            value=${options.dateColumn}
            onValue=${(column) => choose({ dateColumn: column, dateOrder: undefined })}
          />
          ${options.dateColumn && html`<${Choice} label=${t("Order of the dates")} options=${DATE_ORDERS} value=${options.dateOrder} onValue=${(dateOrder) => choose({ dateOrder })} />`}
          <${Choice}
            label=${t("Column with their ids")}
            options=${choices}
            value=${options.idColumn}
            onValue=${(idColumn) => choose({ idColumn })}
          />`
      }
      ${
        header != null &&
        html`<${Check} label=${t("The first row is a header")} value=${header} onValue=${anew("header")} />`
      }
    </div>
    ${
      others.length > 0 &&
      html`<fieldset class="line">
        <legend>${t("Columns to copy to the result (not sent to the model)")}</legend>
        ${others.map((one) => html`<${Check} label=${titled(one)} value=${kept.includes(copied(one))} onValue=${keep(one)} />`)}
      </fieldset>`
    }`;
}

function Source({ source, isOpen, onRemove, onShare }) {
  const { last: found, error } = source.preview ?? source.earlier ?? {};
  const name = source.paste ? t("Pasted") : source.file.name;
  const unclear = isUnclear(source.preview);
  const headings = source.paste?.headings.join(" · ");
  const untold = headings && t("Left out, as headings: {headings}", { headings });
  return html`<section class="source" aria-label=${name}>
    <div class="line small">
      <strong>${name}</strong>
      <span class="quiet gap">
        ${
          source.preview
            ? found && [number(found.row_count), !source.paste && found.read_as].filter(Boolean).join(" · ")
            : t("Reading…")
        }
      </span>
      <${Button} class="plain" onClick=${onRemove}>${t("Remove")}<//>
    </div>
    <${Problem} error=${error} />
    <${Warnings}
      lines=${[...(found?.warnings ?? []), untold, unclear && WHICH_COLUMN, found?.row_count === 0 && EMPTY]}
    />
    <details open=${isOpen || unclear || Object.keys(source.options).length > 0}>
      <summary>${t("Preview and settings")}</summary>
      ${found && html`<${Sample} found=${found} />`}
      <${Reading} source=${source} found=${found} />
      ${onShare && html`<div class="line small"><${Button} onClick=${onShare}>${t("Use these settings for all files")}<//></div>`}
    </details>
  </section>`;
}

export function Messages({ sources, children }) {
  const [guard, error] = useAction();
  const add = guard(sources.add);
  useListener(window, "drop", ({ dataTransfer }) => dataTransfer.files.length && add([...dataTransfer.files]));
  const isRead = sources.list.length > 0 && sources.list.every((one) => one.preview);
  const count = number(sources.list.reduce((sum, one) => sum + (one.preview?.found?.row_count ?? 0), 0));
  const isSeveral = sources.list.filter((one) => !one.paste).length > 1;
  return html`<section class="card">
    <h2>${t("1. Your messages")}</h2>
    <div class="drop">
      <p>${t("Drop files here: Excel, CSV, mail, PDF, Word, scans, photos, WhatsApp chats or text")}</p>
      <${FileButton} label=${t("Choose files")} multiple onFiles=${add} />
    </div>
    <${Input}
      as="textarea"
      rows="4"
      label=${t("Or paste messages: lines, paragraphs, a list or cells")}
      value=${sources.text}
      onValue=${sources.setText}
    />
    <${Problem} error=${error} />
    <div class="line small">
      <strong aria-live="polite">${isRead && t("Messages read: {count}", { count })}</strong>
      ${sources.list.length > 1 && html`<${Button} onClick=${sources.clear}>${t("Clear them all")}<//>`}
    </div>
    <div class=${sources.list.length > 10 ? "many" : null}>
      ${sources.list.map(
        (source, at) =>
          html`<${Source}
            key=${source.key}
            source=${source}
            isOpen=${at < OPEN_SOURCES}
            onShare=${isSeveral && !source.paste && (() => sources.share(source))}
            onRemove=${() => (source.paste ? sources.setText("") : sources.remove(source.key))}
          />`,
      )}
    </div>
    ${children}
  </section>`;
}
