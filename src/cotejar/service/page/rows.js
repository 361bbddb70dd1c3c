// Records and rejects, a page at a time.
import { api } from "./api.js";
import { correctionForm } from "./correction.js";
import { detailInWords } from "./details.js";
import { button, el, fill, trouble } from "./dom.js";
import { markedText, recordList } from "./evidence.js";
import { pager } from "./pager.js";
import { number, t } from "./words.js";

const PAGE = 25;

function rowCard(context, first, onChange) {
  const card = el("article", { class: "card pair", tabindex: -1 });
  const problem = trouble();

  function changed(row) {
    show(row, false);
    onChange(card, row);
    problem.guard(context.refresh)();
  }

  function show(row, isEditing) {
    const edit = () => {
      show(row, true);
      card.querySelector("[name]").focus();
    };
    const undo = problem.guard(async () =>
      changed(await api(`${context.path}/rows/${row.position}/correction`, "DELETE")),
    );
    const side = el(
      "div",
      {},
      ["corrected", "fallback", "recorded"].map((mark) => row[mark] && el("p", { class: "badge" }, t(mark))),
      row.rejections.map(({ reason, detail }) =>
        el(
          "p",
          { class: "reason" },
          el("strong", {}, t(reason)),
          !["no_record", "empty"].includes(reason) &&
            detailInWords(detail).map(({ text, lang }, at) => el("small", { lang }, `${at ? ";" : ""} ${text}`)),
        ),
      ),
      isEditing
        ? correctionForm(context, row, changed)
        : [
            row.records.map(recordList),
            el("div", { class: "line small" }, button(t("correct"), edit), row.corrected && button(t("undo"), undo)),
          ],
      problem,
    );
    fill(card, markedText(row.id, row.text, row.records), side);
  }

  show(first, first.rejections.length > 0 && !first.corrected);
  return card;
}

/** Its `onNews()` is for when the job's counts change. */
async function listing(context, query, belongs) {
  const [list, problem] = [el("div"), trouble()];
  const pages = pager(PAGE, (offset) => problem.guard(() => load(offset, true))());
  const fetchRows = (offset, limit) => api(`${context.path}/rows?${query}&offset=${offset}&limit=${limit}`);
  let [at, known] = [0, 0];

  const cards = () => [...list.querySelectorAll("article")];
  const cardOf = (row) => Object.assign(rowCard(context, row, onChange), { position: row.position });
  // Rows that left the list moved the later ones up.
  const left = () => cards().filter((card) => card.hasLeft).length;
  const showPages = () => pages.show(at, known, left());

  function onChange(card, row) {
    card.hasLeft = !belongs(row);
    showPages();
    const next = row.corrected && card.nextElementSibling?.querySelector("form [name]");
    (next || card.querySelector("[name], button")).focus();
  }

  async function load(offset, byPerson) {
    const { total, rows } = await fetchRows(offset, PAGE);
    fill(list, rows.length ? rows.map(cardOf) : el("p", { class: "quiet" }, t("nothing")));
    [at, known] = [offset, total];
    showPages();
    if (byPerson) (list.querySelector("form [name]") ?? list.firstChild).focus();
  }

  await load(0, false);
  const view = el("div", {}, list, problem, pages);
  // Rows are only ever added, so nothing changes under the hands of someone who is typing.
  view.onNews = async () => {
    const [offset, shown, gone] = [at, cards().length, left()];
    const { total, rows } = await fetchRows(offset + shown - gone, Math.max(PAGE - shown, 1));
    if (offset !== at || shown !== cards().length || gone !== left()) return;
    const fresh = rows.filter((row) => row.position > (cards().at(-1)?.position ?? -1)).slice(0, PAGE - shown);
    if (fresh.length && !shown) fill(list);
    list.append(...fresh.map(cardOf));
    known = total;
    showPages();
  };
  return view;
}

export const recordsView = (context) => listing(context, "status=saved", (row) => row.status === "saved");

export async function rejectsView(context) {
  const [groups, panel, problem] = [el("div", { class: "line small" }), el("div"), trouble()];
  const choices = new Map();
  let opened = null;

  async function open(reason) {
    opened = reason;
    choices.forEach((choice, name) => (choice.ariaPressed = name === reason));
    const rows = await listing(context, `reason=${reason}`, (row) => row.rejections[0]?.reason === reason);
    if (opened === reason) fill(panel, rows);
  }

  const view = el("div", {}, groups, el("p", { class: "quiet" }, t("byKeyboard")), problem, panel);
  view.onNews = async () => {
    const counts = context.job().result.texts_with_rejects;
    for (const reason of Object.keys(counts).filter((name) => !choices.has(name))) {
      choices.set(
        reason,
        groups.appendChild(
          button(
            "",
            problem.guard(() => open(reason)),
          ),
        ),
      );
    }
    choices.forEach((choice, reason) => fill(choice, `${t(reason)} (${number(counts[reason] ?? 0)})`));
    if (opened) await panel.firstChild?.onNews?.();
    else if (choices.size) await open(choices.keys().next().value);
    else fill(panel, el("p", { class: "quiet" }, t("nothing")));
  };
  await view.onNews();
  return view;
}
