// Records and rejects, a page at a time.
import { api } from "./api.js";
import { correctionForm } from "./correction.js";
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
          !["no_record", "empty"].includes(reason) && el("small", { lang: "en" }, ` ${detail}`),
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

async function listing(context, query, belongs) {
  const [list, problem] = [el("div"), trouble()];
  const pages = pager(PAGE, (offset) => problem.guard(() => load(offset, true))());
  let isTouched = false;

  function onChange(card, row) {
    card.hasLeft = !belongs(row);
    // Rows that left the list moved the later ones up.
    pages.left = [...list.children].filter((one) => one.hasLeft).length;
    const next = row.corrected && card.nextElementSibling?.querySelector("form [name]");
    (next || card.querySelector("[name], button")).focus();
  }

  async function load(offset, byPerson) {
    const { total, rows } = await api(`${context.path}/rows?${query}&offset=${offset}&limit=${PAGE}`);
    fill(
      list,
      rows.length ? rows.map((row) => rowCard(context, row, onChange)) : el("p", { class: "quiet" }, t("nothing")),
    );
    pages.show(offset, total);
    isTouched ||= byPerson;
    if (byPerson) (list.querySelector("form [name]") ?? list.firstChild).focus();
  }

  await load(0, false);
  const view = el("div", { oninput: () => (isTouched = true) }, list, problem, pages);
  // Whether to leave it alone while the job goes on.
  view.isSettled = () => isTouched || list.children.length === PAGE;
  return view;
}

export const recordsView = (context) => listing(context, "status=saved", (row) => row.status === "saved");

export async function rejectsView(context) {
  const groups = Object.entries(context.job().result.texts_with_rejects);
  if (!groups.length) return el("p", { class: "quiet" }, t("nothing"));
  const [panel, problem] = [el("div"), trouble()];
  const choices = groups.map(([reason, count]) =>
    button(
      `${t(reason)} (${number(count)})`,
      problem.guard(() => open(reason, true)),
      { name: reason },
    ),
  );
  let isChosen = false;

  async function open(reason, byPerson) {
    isChosen ||= byPerson;
    choices.forEach((choice) => (choice.ariaPressed = choice.name === reason));
    fill(panel, await listing(context, `reason=${reason}`, (row) => row.rejections[0]?.reason === reason));
  }

  await open(groups[0][0], false);
  const view = el(
    "div",
    {},
    el("div", { class: "line small groups" }, choices),
    el("p", { class: "quiet" }, t("byKeyboard")),
    problem,
    panel,
  );
  view.isSettled = () => isChosen || panel.firstChild.isSettled();
  return view;
}
