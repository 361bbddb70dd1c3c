// How the service reads a file, and its first rows.
import { plain } from "../run/evidence.js";
import { api, form } from "../shared/api.js";
import { html, Table } from "../shared/ui.js";
import { columnName } from "../shared/words.js";

const [SHOWN_ROWS, SHOWN_CHARACTERS] = [5, 200];

export async function previewOf(file, reading) {
  const found = await api("preview", "POST", form({ files: file, ...reading }));
  return { ...found, ...found.files[0] };
}

function clipped(value) {
  const text = plain(value);
  return html`<span class="lines"
    >${text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}…` : text}</span
  >`;
}

export function Sample({ found: { rows, columns, is_mail: isMail } }) {
  const shown = rows.slice(0, SHOWN_ROWS).map((row) => columns.map((column) => clipped(row[column])));
  return (
    rows.length > 0 && html`<${Table} headers=${columns.map((column) => columnName(column, isMail))} rows=${shown} />`
  );
}
