// A job's rows on the workbench: which are shown, in what order, and what can be done with several.
import { api, query } from "../shared/api.js";
import { useLatest, useLayoutEffect, useRef, useState } from "../shared/hooks.js";
import { ask, Check, Chips, Choice, html, Menu, Problem, Search } from "../shared/ui.js";
import { fieldName, percent, reasonName, t } from "../shared/words.js";
import { Bench, lineOf, placeOf, positionOf } from "./bench.js";
import { linesOf } from "./draft.js";

const [AT_ONCE, MOST_KEPT] = [200, 5000];
export const STATUS_OF = { records: "saved", rejects: "rejected", unread: "pending" };
const CONFIDENCES = [
  [undefined, t("Any")],
  ...[0.5, 0.8, 0.9, 0.99].map((share) => [String(share), t("Under {share}", { share: percent(share) })]),
];

/** Runs `work` when `dependencies` change: one turn at a time, and of those that wait, only the last. */
function useInTurn(work, dependencies, setError) {
  const [turn, asked, latest] = [useRef(Promise.resolve()), useRef(0), useLatest(work)];
  useLayoutEffect(() => {
    const mine = ++asked.current;
    turn.current = turn.current.then(() => mine === asked.current && latest.current().then(() => setError(), setError));
  }, dependencies);
}

/** With as many lines for each of these rows as it has records and rejections. */
function fitted(lines, rows) {
  const counts = new Map(rows.map((row) => [row.position, linesOf(row).length]));
  const there = new Set(lines.filter((line) => counts.has(positionOf(line))));
  return lines.flatMap((line) => {
    const count = counts.get(positionOf(line)) ?? Infinity;
    if (placeOf(line) || count === Infinity) return placeOf(line) < count ? line : [];
    return Array.from({ length: count }, (_, place) => line + place).filter((one) => one === line || !there.has(one));
  });
}

/** Once shown, a line stays until another view is chosen, so that nothing moves under the hands of someone typing. */
function useRows(job, view) {
  const [{ key, lines }, setLines] = useState({});
  const [rows, setRows] = useState(new Map());
  const [wanted, setWanted] = useState([]);
  const [[unlisted, setUnlisted], [unloaded, setUnloaded]] = [useState(), useState()];
  const [changes, setChanges] = useState(0);
  const news = `${changes} ${job.done} ${job.status}`;
  const [asked, latestChanges] = [query(view), useLatest(changes)];

  async function list() {
    const fresh = (await api(`jobs/${job.id}/lines?${asked}`)).lines.map((pair) => lineOf(...pair));
    setLines((before) => {
      const all = before.key === asked ? [...new Set([...fresh, ...before.lines])] : fresh;
      return { key: asked, lines: view.sort ? all : all.sort((one, other) => one - other) };
    });
  }
  useInTurn(list, [asked, asked && job.done], setUnlisted);

  function take(found, stamp) {
    setRows(
      (before) => new Map([...[...before].slice(-MOST_KEPT), ...found.map((row) => [row.position, { ...row, stamp }])]),
    );
    if (found.some((row) => linesOf(row).length > 1 || job.result.many))
      setLines((before) => ({ ...before, lines: fitted(before.lines, found) }));
  }
  async function load() {
    const at = wanted.filter((position) => rows.get(position)?.stamp !== news).slice(0, AT_ONCE);
    const found = at.length ? (await api(`jobs/${job.id}/rows?${query({ at })}`)).rows : [];
    if (found.length && changes === latestChanges.current) take(found, news);
  }
  useInTurn(load, [wanted, news], setUnloaded);
  /** Rows with the same words change with one that was corrected, so all are read again. */
  const changed = (...found) => (take(found), setChanges((count) => count + 1));
  return { key, lines, rows, setWanted, changed, error: unlisted ?? unloaded };
}

function Filters({ job, place, find }) {
  const { fields, texts, records, rejected, partly_saved, pending, texts_with_rejects: counts } = job.result;
  const chips = [
    [undefined, t("All"), texts],
    ["records", t("Records"), records],
    ["rejects", t("Rejects"), rejected + partly_saved],
    ...(pending > 0 || place.tab === "unread" ? [["unread", t("Unread"), pending]] : []),
  ];
  const reasons = [...new Set([...Object.keys(counts), place.reason])].filter((one) => one && one !== "all");
  const bound = (name) => ({ value: place[name], onValue: (value) => find({ [name]: value || null }) });
  const narrowed = [place.field, place.under, place.doubted].filter(Boolean).length;
  return html`<div class="line small toolbar" role="search">
    <${Chips}
      chips=${chips}
      value=${STATUS_OF[place.tab] && place.tab}
      onValue=${(tab) => find({ tab, reason: null })}
    />
    ${
      place.tab === "rejects" &&
      html`<${Choice}
        label=${t("Reason")}
        options=${[[undefined, t("Any")], ...reasons.map((one) => [one, `${reasonName(one)} (${counts[one] ?? 0})`])]}
        ...${bound("reason")}
      />`
    }
    <${Search}
      value=${place.q}
      onValue=${(q) => find({ q, tab: place.q ? place.tab : null, reason: place.q ? place.reason : null })}
    />
    <${Menu} label=${t("Filter") + (narrowed ? ` (${narrowed})` : "")}>
      <${Choice}
        label=${t("Look in")}
        options=${[[undefined, t("Anywhere")], ...Object.keys(fields).map((name) => [name, fieldName(name)])]}
        ...${bound("field")}
      />
      <${Choice} label=${t("Confidence")} options=${CONFIDENCES} ...${bound("under")} />
      <${Check} label=${t("Only those to review")} ...${bound("doubted")} />
    <//>
  </div>`;
}

export function Rows({ job, place, go, refresh }) {
  const { q, field, under, doubted, sort, descending } = place;
  const reason = place.reason === "all" ? null : place.reason;
  const view = { status: STATUS_OF[place.tab], reason, q, field, doubted, confidenceUnder: under, sort, descending };
  const { key, lines, rows, setWanted, changed, error } = useRows(job, view);
  const find = (more) => go({ ...place, ...more });
  const pathOf = (row) => `jobs/${job.id}/rows/${row.position}`;
  const onSaved = (...found) => (changed(...found), refresh());

  const review = (verdict, question, label) => async (positions, tell) => {
    if (question && !(await ask(question(positions.length), [[true, label, "danger"]]))) return;
    const left = [];
    try {
      for (let done = 0; done < positions.length; done += AT_ONCE) {
        tell(t("{done} of {total}…", { done, total: positions.length }));
        const some = { positions: positions.slice(done, done + AT_ONCE), verdict };
        left.push(...(await api(`jobs/${job.id}/review`, "POST", some)).left);
      }
    } finally {
      onSaved();
    }
    const [done, count] = [positions.length - left.length, left.length];
    const said = count
      ? t("Done: {done}. Still ticked, since each needs a look: {count}.", { done, count })
      : t("Done: {done}.", { done });
    return { said, left };
  };
  const refusal = (count) =>
    t(
      "Refuse the ticked messages ({count})? The task learns that they hold no record. If only a value is wrong, correct it instead.",
      { count },
    );
  const actions = [
    [t("Accept them"), review("accept"), "primary"],
    [t("Refuse them"), review("refuse", refusal, t("Refuse them")), "danger"],
    [t("Undo their corrections"), review("undo")],
  ];
  function buttonsFor(row) {
    const order = (route, method) => async () => onSaved(await api(`${pathOf(row)}/${route}`, method));
    if (row.corrected) return [[t("Undo"), order("correction", "DELETE")]];
    const isHeld = row.rejections.some((one) => one.reason === "duplicate");
    return isHeld ? [[t("It is another: let it in"), order("let-in", "POST")]] : [];
  }
  // Up, down, and back to the order of the input.
  const onSort = (name) =>
    find(
      name !== sort
        ? { sort: name, descending: null }
        : descending
          ? { sort: null, descending: null }
          : { descending: true },
    );
  const count = lines?.length;
  return html`<${Filters} job=${job} place=${place} find=${find} />
    <${Problem} error=${error} />
    ${
      lines &&
      html`<${Bench}
        view=${key}
        form=${job.result}
        lines=${lines}
        rows=${rows}
        pathOf=${pathOf}
        onView=${setWanted}
        onSaved=${onSaved}
        sort=${{ field: sort, descending }}
        onSort=${onSort}
        actions=${actions}
        buttonsFor=${buttonsFor}
        status=${q || field || under || doubted ? t("Found: {count}", { count }) : t("Lines: {count}", { count })}
      />`
    }`;
}
