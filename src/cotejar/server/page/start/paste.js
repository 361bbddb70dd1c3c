// From pasted text to messages. The guess is shown before any run, and can be overruled.
import { folded, t } from "../shared/words.js";

const BULLET = /^\s*(?:[•◦▪▫‣·●○■□➢✓\uf0a7\uf0b7]\s*|(?:[-–*]|o(?=\t)|\(?\d{1,3}[.)]|[a-z]\))\s+)/;
// A spreadsheet quotes the cells that hold a line break or a tab. Any other quote is part of its cell.
const CELL = /(?:"((?:[^"]|"")*)"(?=[\t\n]|$)|([^\t\n]*))([\t\n]|$)/y;
const NAMES_THE_TEXT =
  /^(text|texto|message|mensaje|body|cuerpo|comment|comentario|request|solicitud|pedido|description|descripcion)(s|es)?$/;

export const SPLITS = [
  ["lines", t("Each line", "Cada línea")],
  ["blocks", t("Each paragraph", "Cada párrafo")],
  ["bullets", t("Each bullet", "Cada viñeta")],
  ["cells", t("Each row of cells", "Cada fila")],
  ["whole", t("All of it", "Todo el texto")],
];

const isFilled = (text) => text.trim() !== "";

function cellsOf(text) {
  const rows = [[]];
  for (CELL.lastIndex = 0; CELL.lastIndex < text.length;) {
    const [, quoted, plain, end] = CELL.exec(text);
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (end === "\n") rows.push([]);
  }
  return rows.filter((row) => row.some(isFilled));
}

function bulletsOf(text) {
  const items = [];
  for (const line of text.split("\n").filter(isFilled))
    items.push(BULLET.test(line) || !items.length ? line.replace(BULLET, "") : `${items.pop()}\n${line}`);
  return items;
}

function guessed(text) {
  const [lines, rows] = [text.split("\n").filter(isFilled), cellsOf(text)];
  if (lines.length > 1 && lines.every((line) => BULLET.test(line) || /^ {2,}/.test(line)) && BULLET.test(lines[0]))
    return "bullets";
  const wide = rows.filter((row) => row.filter(isFilled).length > 1).length;
  const hasTallCell = rows.some((row) => row.some((cell) => cell.includes("\n")));
  if (hasTallCell || (wide > 1 && wide > rows.length / 2)) return "cells";
  const blocks = text.trim().split(/\n\s*\n/);
  return blocks.length > 1 && blocks.some((block) => block.includes("\n")) ? "blocks" : "lines";
}

function rowsOf(text, split) {
  if (split === "cells") return cellsOf(text);
  const texts = split === "bullets" ? bulletsOf(text) : text.split({ lines: "\n", blocks: /\n\s*\n/ }[split]);
  return texts.filter(isFilled).map((one) => [one.trim()]);
}

/** The paste as a file. Its first row is a header only if the person says so, or it plainly names the messages. */
export function readPaste(text, chosen) {
  const split = chosen.split ?? guessed(text);
  const rows = rowsOf(text, split);
  if (!rows.length) return null;
  const header = chosen.header ?? (rows.length > 1 && rows[0].some((cell) => NAMES_THE_TEXT.test(folded(cell.trim()))));
  const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
  const unnamed = (at) => (width > 1 ? t(`Column ${at + 1}`, `Columna ${at + 1}`) : t("Message", "Mensaje"));
  const given = Array.from({ length: width }, (_, at) => (header && rows[0][at]?.trim()) || unnamed(at));
  const names = given.map((name, at) => (given.indexOf(name) < at ? `${name} (${at + 1})` : name));
  const lines = rows
    .slice(Number(header))
    .map((row) => JSON.stringify(Object.fromEntries(names.map((name, at) => [name, row[at] ?? ""]))));
  const file = new File([lines.join("\n")], t("Pasted messages", "Mensajes pegados"), { lastModified: 0 });
  return { file, split, header, onlyColumn: width > 1 ? undefined : names[0] };
}
