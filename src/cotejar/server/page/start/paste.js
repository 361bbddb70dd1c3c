// From pasted text to messages. The guess is shown before any run, and can be overruled.
import { folded, t } from "../shared/words.js";

const BULLET = /^\s*(?:[•◦▪▫‣·●○■□➢✓\uf0a7\uf0b7]\s*|(?:[-–*]|o(?=\t)|\(?\d{1,3}[.)]|[a-z]\))\s+)/;
// A spreadsheet quotes the cells that hold a line break or a tab. Any other quote is part of its cell.
const CELL = /(?:"((?:[^"]|"")*)"(?=[\t\n]|$)|([^\t\n]*))([\t\n]|$)/y;
const NAMES_THE_TEXT =
  /^(text|texto|message|mensaje|body|cuerpo|comment|comentario|request|solicitud|pedido|description|descripcion)(s|es)?$/;

export const SPLITS = [
  ["lines", t("Each line")],
  ["blocks", t("Each paragraph")],
  ["bullets", t("Each bullet")],
  ["cells", t("Each row of cells")],
  ["whole", t("All of it")],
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

/** A line goes on from the bullet above it, unless it heads the next ones. `strays` counts those that do neither. */
function listOf(text) {
  const lines = text.split("\n");
  const found = { items: [], headings: [], strays: 0, bullets: lines.filter((line) => BULLET.test(line)).length };
  for (const [at, line] of lines.entries()) {
    if (!isFilled(line)) continue;
    const isApart = !found.items.length || !isFilled(lines[at - 1]);
    const isOverBullet = BULLET.test(lines.slice(at + 1, at + 3).find(isFilled) ?? "");
    if (BULLET.test(line)) found.items.push(line.replace(BULLET, ""));
    else if (isOverBullet && (isApart ? !/,\s*$/.test(line) : /^\S+( \S+){0,2}:\s*$/.test(line)))
      found.headings.push(line.trim());
    else if (isApart && !(found.items.length && /^\s/.test(line))) (found.items.push(line), found.strays++);
    else found.items.push(`${found.items.pop()}\n${line}`);
  }
  return found;
}

/** "Pedido" may be a header, or the kind of a first row that has its message in another cell. */
function hasHeader([first, ...rest]) {
  const sizes = first.map((_, at) => rest.reduce((sum, row) => sum + (row[at]?.length ?? 0), 0));
  const isName = (cell, at) =>
    cell.trim().split(/\s+/).length < 5 &&
    !/\d/.test(cell) &&
    !(isFilled(cell) && rest.some((row) => row[at] === cell));
  return (
    rest.length > 0 &&
    NAMES_THE_TEXT.test(folded(first[sizes.indexOf(Math.max(...sizes))].trim())) &&
    first.every(isName)
  );
}

function guessed(text) {
  const [{ bullets, strays }, rows] = [listOf(text), cellsOf(text)];
  if (bullets > 1 && !strays) return "bullets";
  const wide = rows.filter((row) => row.filter(isFilled).length > 1).length;
  const hasTallCell = rows.some((row) => row.some((cell) => cell.includes("\n")));
  if (hasTallCell || (wide > 1 && wide > rows.length / 2)) return "cells";
  const blocks = text.trim().split(/\n\s*\n/);
  return blocks.length > 1 && blocks.some((block) => block.includes("\n")) ? "blocks" : "lines";
}

function rowsOf(text, split) {
  if (split === "cells") return cellsOf(text);
  const texts = split === "bullets" ? listOf(text).items : text.split({ lines: "\n", blocks: /\n\s*\n/ }[split]);
  return texts.filter(isFilled).map((one) => [one.trim()]);
}

/** The paste as a file. Its first row is a header only if the person says so, or it plainly names the messages. */
export function readPaste(text, chosen) {
  const split = chosen.split ?? guessed(text);
  const rows = rowsOf(text, split);
  if (!rows.length) return null;
  const header = chosen.header ?? hasHeader(rows);
  const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
  const unnamed = (at) => (width > 1 ? t("Column {place}", { place: at + 1 }) : t("Message"));
  const given = Array.from({ length: width }, (_, at) => (header && rows[0][at]?.trim()) || unnamed(at));
  const names = given.map((name, at) => (given.indexOf(name) < at ? `${name} (${at + 1})` : name));
  const lines = rows
    .slice(Number(header))
    .map((row) => JSON.stringify(Object.fromEntries(names.map((name, at) => [name, row[at] ?? ""]))));
  const file = new File([lines.join("\n")], t("Pasted messages"), { lastModified: 0 });
  const headings = split === "bullets" ? listOf(text).headings : [];
  return { file, split, header, names, headings, onlyColumn: width > 1 ? undefined : names[0] };
}
