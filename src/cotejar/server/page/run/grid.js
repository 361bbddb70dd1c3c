// A table of any length, of which only the lines in view are drawn. It scrolls by whole lines, as a spreadsheet does.
import { useId, useLayoutEffect, useRef, useState } from "../shared/hooks.js";
import { Button, html } from "../shared/ui.js";

// Browsers draw nothing much taller.
const TALLEST = 8e6;
const clamped = (value, least, most) => Math.max(Math.min(value, most), least);

/** The first line in view, how many fit, and the height to scroll through. */
function useWindow(box, count) {
  const [{ top, room, line }, set] = useState({ top: 0, room: 0, line: 28 });
  function measure() {
    const { scrollTop, clientHeight } = box.current;
    set({ top: scrollTop, room: clientHeight, line: box.current.querySelector("tr").getBoundingClientRect().height });
  }
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measure);
    for (const one of [box.current, box.current.querySelector("tr")]) observer.observe(one);
    measure();
    return () => observer.disconnect();
  }, []);
  const fit = Math.max(Math.floor(room / line) - 1, 1);
  const hidden = Math.max(count - fit, 0);
  const step = Math.min(line, TALLEST / hidden);
  const scrollTo = (first) => ((box.current.scrollTop = first * step), measure());
  return { first: clamped(Math.round(top / step), 0, hidden), fit, room, spare: hidden * step, scrollTo, measure };
}

/**
 * `columns` have a `title`, a `width` in rem, and may have `onSort` and `sort`. `lineAt(index)` gives a line's `key`,
 * `head` and `cells`, each with `content` and attributes. `cursor` is `[line, column]`, and may be moved from outside.
 */
export function Grid({
  view,
  label,
  count,
  corner,
  columns,
  lineAt,
  cursor,
  onCursor,
  onView,
  onKey,
  onOpen,
  tableRef,
}) {
  const [box, id] = [useRef(), useId()];
  const { first, fit, room, spare, scrollTo, measure } = useWindow(box, count);
  const [line, column] = cursor;
  useLayoutEffect(() => onView([first, first + fit + 1]), [first, fit]);
  useLayoutEffect(() => {
    if (line < first || line >= first + fit) scrollTo(clamped(first, line - fit + 1, line));
  }, [line, column, view]);
  useLayoutEffect(() => {
    const [cell, corner] = [box.current.querySelector(`th:nth-child(${column + 2})`), box.current.querySelector("th")];
    const left = cell.offsetLeft - (getComputedStyle(corner).position === "sticky" ? corner.offsetWidth : 0);
    const right = cell.offsetLeft + cell.offsetWidth - box.current.clientWidth;
    if (tableRef.current.matches(":focus-within"))
      box.current.scrollLeft = Math.min(Math.max(box.current.scrollLeft, right), left);
  }, [column]);

  function onKeyDown(event) {
    if (event.target !== tableRef.current) return;
    const far = event.ctrlKey || event.metaKey;
    const [down, right] =
      {
        ArrowUp: [far ? -count : -1, 0],
        ArrowDown: [far ? count : 1, 0],
        ArrowLeft: [0, -1],
        ArrowRight: [0, 1],
        PageUp: [-fit, 0],
        PageDown: [fit, 0],
        Home: far ? [-count, 0] : [0, -columns.length],
        End: far ? [count, 0] : [0, columns.length],
      }[event.key] ?? [];
    if (down === undefined) return onKey(event);
    event.preventDefault();
    onCursor([clamped(line + down, 0, count - 1), clamped(column + right, 0, columns.length - 1)], event);
  }
  function drawn(index) {
    const { key, head, cells, ...attributes } = lineAt(index);
    const cell = ({ content, ...more }, at) => {
      const isCursor = index === line && at === column;
      const onMouseDown = (event) => isCursor || onCursor([index, at], event);
      return html`<td
        id=${isCursor ? id : null}
        data-cursor=${isCursor || null}
        onMouseDown=${onMouseDown}
        onDblClick=${onOpen}
        ...${more}
      >
        ${content}
      </td>`;
    };
    return html`<tr key=${key} aria-rowindex=${index + 2} class=${index === line ? "chosen" : null} ...${attributes}>
      <th scope="row" onMouseDown=${(event) => event.target.matches("input") || onCursor([index, column], event)}>
        ${head}
      </th>
      ${cells.map(cell)}
    </tr>`;
  }
  const header = ({ title, sort, onSort, ...more }) =>
    html`<th scope="col" aria-sort=${sort} class=${more.class} title=${title} style=${{ width: `${more.width}rem` }}>
      ${onSort ? html`<${Button} onClick=${onSort}>${title}<//>` : title}
    </th>`;
  const shown = Array.from({ length: clamped(count - first, 0, fit + 1) }, (_, at) => first + at);
  return html`<div class="grid" ref=${box} onScroll=${measure} tabindex="-1">
    <div style=${{ height: spare ? `${room + spare}px` : null }}>
      <div style=${{ maxHeight: room ? `${room}px` : null }}>
        <table
          ref=${tableRef}
          role="grid"
          tabindex="0"
          aria-label=${label}
          aria-rowcount=${count + 1}
          aria-activedescendant=${shown.includes(line) ? id : null}
          onKeyDown=${onKeyDown}
        >
          <thead>
            <tr>
              <th scope="col">${corner}</th>
              ${columns.map(header)}
            </tr>
          </thead>
          <tbody>
            ${shown.map(drawn)}
          </tbody>
        </table>
      </div>
    </div>
  </div>`;
}
