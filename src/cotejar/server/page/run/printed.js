// What a program printed. Columns that it lined up with spaces, tabs or bars become a table.
import { html, Table } from "../shared/ui.js";

const isRule = (line) => /^[\s|+:=-]+$/.test(line);

/** Cut where every line has a space. Words with nothing above or below them join the nearer column: "Room 12". */
function aligned(lines) {
  const width = Math.max(...lines.map((line) => line.length));
  const inked = Array.from({ length: width }, (_, at) => (lines.some((line) => line[at]?.trim()) ? "x" : " ")).join("");
  const runs = [...inked.matchAll(/x+/g)].map(({ 0: run, index: start }) => {
    const [hasHeader, hasBody] = [lines.slice(0, 1), lines.slice(1)].map((some) =>
      some.some((line) => line.substr(start, run.length).trim()),
    );
    return { start, end: start + run.length, hasBody, isWhole: hasHeader && hasBody };
  });
  const gap = (at) => (runs[at] && runs[at - 1] ? runs[at].start - runs[at - 1].end : Infinity);
  const joinsLast = (at) => !runs[at].isWhole && (runs[at].hasBody || gap(at) <= gap(at + 1));
  const joinsNext = (at) => !runs[at].hasBody && gap(at + 1) < gap(at);
  const starts = runs.filter((_, at) => !at || !(joinsLast(at) || joinsNext(at - 1))).map(({ start }) => start);
  // Sentences may have a space in the same place by chance, but not the padding.
  if (!lines.some((line) => / {2}/.test(line))) return [[]];
  return lines.map((line) => starts.map((start, at) => line.slice(start, starts[at + 1])));
}

function cellsOf(block) {
  const lines = block.split("\n").filter((line) => line.trim() && !isRule(line));
  if (lines.length < 2 || lines.length > 1000) return null;
  const mark = ["|", "\t"].find((one) => lines.every((line) => line.includes(one)));
  const rows = mark ? lines.map((line) => line.replace(/^\s*\||\|\s*$/g, "").split(mark)) : aligned(lines);
  return rows[0].length > 1 && rows.every((row) => row.length === rows[0].length)
    ? rows.map((row) => row.map((cell) => cell.trim()))
    : null;
}

function Block({ text }) {
  const [, title, rest] = /^(?:(.*:) *\n)?([^]*)/.exec(text);
  const [headers, ...rows] = cellsOf(rest) ?? [];
  if (headers) return html`${title && html`<p>${title}</p>`}<${Table} headers=${headers} rows=${rows} />`;
  return / {2}|\t/.test(text)
    ? html`<pre class="output" tabindex="0">${text}</pre>`
    : html`<p class="lines">${text}</p>`;
}

export const Printed = ({ text }) => text.split(/\n\s*\n/).map((block) => html`<${Block} text=${block} />`);
