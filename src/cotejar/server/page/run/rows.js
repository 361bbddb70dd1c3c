// Records, rejects and unread messages: found by words, field, reason and confidence, a page at a time.
import { api, query } from "../shared/api.js";
import { useFocus, useLatest, useLayoutEffect, useRef, useState } from "../shared/hooks.js";
import { Button, Check, Choice, counted, html, Input, Nothing, Pager, Problem, Tabs } from "../shared/ui.js";
import { number, percent, reasonName, t } from "../shared/words.js";
import { Card } from "./card.js";

const [PAGE, TYPING_MS] = [25, 200];
const STATUS_OF = { records: "saved", rejects: "rejected", unread: "pending" };
const CONFIDENCES = [
  [undefined, t("Any", "Cualquiera")],
  ...[0.5, 0.8, 0.9, 0.99].map((share) => [String(share), t(`Under ${percent(share)}`, `Menos del ${percent(share)}`)]),
];
const lastOf = (rows) => rows.at(-1)?.position;

/** A page of rows. Once shown, a row keeps its place, so that nothing moves under the hands of someone who is typing. */
function usePage(job, filter, start, news) {
  const [page, setPage] = useState();
  const [error, setError] = useState();
  const key = query({ ...filter, ...start });
  const [latest, turn] = [useLatest(page), useRef(Promise.resolve())];
  const wanted = useLatest(key);

  async function load() {
    if (wanted.current !== key) return;
    const shown = latest.current?.key === key ? latest.current.rows : [];
    const room = PAGE - shown.length;
    const from = shown.length ? { after: lastOf(shown) } : start;
    const found = await api(`jobs/${job.id}/rows?${query({ ...filter, ...from, limit: Math.max(room, 1) })}`);
    const fresh = found.rows.slice(0, room);
    const isUnread = ({ status, failure }) => status === "pending" && !failure;
    const settled = await Promise.all(shown.filter(isUnread).map((row) => api(`jobs/${job.id}/rows/${row.position}`)));
    if (wanted.current !== key) return;
    setError();
    setPage((before) => ({
      key,
      rows: [...(shown.length ? replaced(before.rows, settled) : []), ...fresh],
      offset: shown.length ? before.offset : found.offset,
      total: found.total,
      hasNext: found.offset + fresh.length < found.total,
    }));
  }
  useLayoutEffect(() => void (turn.current = turn.current.then(load).catch(setError)), [key, news]);
  return [
    page,
    error,
    (rows) => setPage((before) => ({ ...before, rows: replaced(before.rows, rows) })),
    page?.key === key,
  ];
}

const replaced = (rows, changed) => rows.map((row) => changed.find((one) => one.position === row.position) ?? row);

function Search({ job, place, find }) {
  const [typed, setTyped] = useState(place.q ?? "");
  const latest = useLatest(find);
  useLayoutEffect(() => {
    if (typed === (place.q ?? "")) return;
    const timer = setTimeout(() => latest.current({ q: typed }), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const fields = [
    [undefined, t("Anywhere", "Cualquier sitio")],
    ...Object.keys(job.result.fields).map((name) => [name, name]),
  ];
  return html`<div class="line" role="search">
    <${Input} wide type="search" maxlength="200" label=${t("Search", "Buscar")} value=${typed} onValue=${setTyped} />
    <${Choice}
      label=${t("Field", "Campo")}
      options=${fields}
      value=${place.field}
      onValue=${(field) => find({ field })}
    />
    <${Choice}
      label=${t("Confidence", "Confianza")}
      options=${CONFIDENCES}
      value=${place.under}
      onValue=${(under) => find({ under })}
    />
    ${job.result.keep_doubtful && html`<${Check} label=${t("Only those to review", "Solo los que hay que revisar")} value=${place.doubted} onValue=${(isOn) => find({ doubted: isOn || null })} />`}
  </div>`;
}

export function Rows({ job, tab, place, go, refresh, isTrial }) {
  const { result } = job;
  const { q, field, under, doubted, after, offset } = place;
  const counts = tab === "rejects" ? result.texts_with_rejects : {};
  const isSearch = Boolean(q || field || under || doubted);
  // A taught reader's doubts open first, or else the commonest reason, and stay open when the last row leaves.
  const first = useRef();
  first.current ??= result.reader && counts.uncertain ? "uncertain" : Object.keys(counts)[0];
  const reason = place.reason ?? (isSearch ? "all" : first.current);
  const filter = {
    status: STATUS_OF[tab],
    reason: reason === "all" ? null : reason,
    q,
    field,
    doubted,
    confidenceUnder: under,
  };
  const [changes, setChanges] = useState(0);
  const news = JSON.stringify([changes, job.done, job.status, result.records, result.texts_with_rejects]);
  const [page, error, replace, isCurrent] = usePage(job, filter, { after, offset }, news);
  const [focus, view, hasTurned] = [useFocus(), useRef(), useRef(false)];

  const cardAt = (position) => view.current.querySelector(`[data-position="${position}"]`);
  useLayoutEffect(() => {
    if (!hasTurned.current || !isCurrent) return;
    hasTurned.current = false;
    (view.current.querySelector("article form [name]") ?? view.current.querySelector("article"))?.focus();
  }, [page?.key]);
  const find = (more) => go({ ...place, after: null, offset: null, ...more });
  const turn = (start) => ((hasTurned.current = true), find({ reason: tab === "rejects" ? reason : null, ...start }));

  async function onChange(row) {
    // The same words may stand in other rows, which then changed with it.
    const twins = page.rows.filter((one) => one.text === row.text && one.position !== row.position);
    replace([
      row,
      ...(await Promise.all(twins.map((one) => api(`jobs/${job.id}/rows/${one.position}`).catch(() => one)))),
    ]);
    const later = row.corrected ? page.rows.filter((one) => one.position > row.position) : [];
    focus(
      () =>
        later.map((one) => cardAt(one.position).querySelector("form [name]")).find(Boolean) ??
        (row.corrected && tab !== "records" ? view.current.querySelector("[name=next]:enabled") : null) ??
        cardAt(row.position).querySelector("[name], button"),
    );
    await refresh();
    setChanges((count) => count + 1);
  }

  const reasons = [...new Set([...Object.keys(counts), first.current, place.reason])].filter(
    (one) => one && one !== "all",
  );
  const groups = reasons.map((one) => [one, counted(reasonName(one), counts[one] ?? 0)]);
  const others = Object.keys(STATUS_OF).filter((one) => one !== tab && one !== "unread");
  return html`<div ref=${view}>
    ${!isTrial && html`<${Search} job=${job} place=${place} find=${find} />`}
    ${
      tab === "rejects" &&
      html`<${Tabs}
          small
          tabs=${[...groups, ...(groups.length > 1 ? [["all", t("All", "Todos")]] : [])]}
          value=${reason}
          onValue=${(one) => find({ reason: one })}
        />
        <p class="quiet">
          ${t(
            "Tab moves between fields. Enter saves and goes to the next message, and Escape closes the form. Words that you select can go to a field.",
            "Tab pasa de un campo a otro. Intro guarda y pasa al siguiente mensaje, y Escape cierra el formulario. Lo que selecciones puede ir a un campo.",
          )}
        </p>`
    }
    <${Problem} error=${error} />
    ${
      isSearch &&
      isCurrent &&
      html`<div class="line small">
        <strong role="status">${t(`Found: ${number(page.total)}`, `Encontrados: ${number(page.total)}`)}</strong>
        ${others.map(
          (one) =>
            html`<${Button} onClick=${() => go({ tab: one, q, field, under })}>
              ${one === "rejects" ? t("Look among the rejected", "Mirar entre los rechazados") : t("Look among the saved", "Mirar entre los guardados")}
            <//>`,
        )}
      </div>`
    }
    ${page?.rows.map((row) => html`<${Card} key=${row.position} job=${job} row=${row} onChange=${onChange} />`)}
    ${page?.rows.length === 0 && html`<${Nothing} />`}
    ${page && html`<${Pager} size=${PAGE} offset=${page.offset} total=${page.total} hasNext=${page.hasNext} onOffset=${(at) => turn({ offset: at || null })} onNext=${() => turn({ after: lastOf(page.rows) })} />`}
  </div>`;
}
