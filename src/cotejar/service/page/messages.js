// The first step: files or pasted text, and how they were read.
import { api } from "./api.js";
import { el, fill, labelled, select, table, trouble, warnings } from "./dom.js";
import { t } from "./words.js";

const SHOWN = 5;
const clipped = (value) => {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? "");
  return text.length > 200 ? `${text.slice(0, 200)}…` : text;
};

/** Its `addTo(form)` puts the input into a request. */
export function messagesStep(offer) {
  const problem = trouble();
  const shown = el("div", { "aria-live": "polite" });
  const picker = el("input", { type: "file", multiple: true, onchange: () => choose([...picker.files]) });
  const paste = el("textarea", { rows: 4, oninput: takePaste });
  const byBlocks = el("input", { type: "checkbox", checked: true, onchange: takePaste });
  const blocksChoice = Object.assign(labelled(t("byBlocks"), byBlocks), { hidden: true });
  let [files, reading, kept, isUnclear, latest] = [[], {}, new Set(), false, null];

  function choose(chosen) {
    [files, reading, kept, paste.value, blocksChoice.hidden] = [chosen, {}, new Set(), "", true];
    preview();
  }

  function takePaste() {
    [files, reading, kept, isUnclear, latest, picker.value] = [[], {}, new Set(), false, null, ""];
    fill(problem);
    const text = paste.value.trim();
    // Cells copied from a spreadsheet.
    if (text.split("\n")[0].includes("\t")) {
      [files, blocksChoice.hidden] = [[new File([paste.value], `${t("pasted")}.tsv`)], true];
      return preview();
    }
    const blocks = text.split(/\n\s*\n/);
    blocksChoice.hidden = blocks.length < 2 || !blocks.some((block) => block.includes("\n"));
    const texts = (!blocksChoice.hidden && byBlocks.checked ? blocks : text.split("\n")).filter((one) => one.trim());
    if (!texts.length) return fill(shown);
    files = [new File([texts.map((one) => JSON.stringify({ text: one })).join("\n")], `${t("pasted")}.jsonl`)];
    const first = texts.slice(0, SHOWN).map((one) => [clipped(one)]);
    fill(shown, el("p", {}, el("strong", {}, t("read", texts.length))), table([t("message")], first));
  }

  function addTo(form) {
    if (!files.length) throw new Error(t("noMessages"));
    if (files.reduce((sum, file) => sum + file.size, 0) > offer.maxUploadMb * 2 ** 20)
      throw new Error(t("tooLarge", offer.maxUploadMb));
    for (const file of files) form.append("files", file);
    for (const [name, value] of Object.entries(reading)) if (value) form.append(name, value);
    for (const column of kept) form.append("keepColumns", column);
    return form;
  }

  async function preview(focused) {
    const mine = (latest = {});
    fill(problem);
    fill(shown, files.length > 0 && el("p", {}, t("reading")));
    if (!files.length) return;
    try {
      const found = await api("preview", "POST", addTo(new FormData()));
      if (mine === latest) show(found);
    } catch (error) {
      if (mine !== latest) return;
      fill(problem, error.message);
      fill(shown, sheetInput());
    }
    if (focused) shown.querySelector(`[name=${focused}]`)?.focus();
  }

  const option = (name) => ({
    name,
    onchange: ({ target }) => {
      reading[name] = target.value;
      preview(name);
    },
  });

  const sheetInput = () =>
    files.some((file) => /\.(xls.?|ods)$/i.test(file.name)) &&
    labelled(t("sheet"), el("input", { value: reading.sheet, ...option("sheet") }));

  function keepChoice(column) {
    const onchange = ({ target }) => (target.checked ? kept.add(column) : kept.delete(column));
    return labelled(column, el("input", { type: "checkbox", checked: kept.has(column), onchange }));
  }

  function show(found) {
    const columns = [...new Set(found.files.flatMap((file) => file.columns))];
    const others = columns.filter((column) => column !== found.text_column);
    const choices = [["", ""], ...columns.map((column) => [column, column])];
    isUnclear = found.files.some((file) => file.row_count && !file.text_column);
    fill(
      shown,
      el("p", {}, el("strong", {}, t("read", found.row_count))),
      found.files.slice(0, SHOWN).map((file) => el("p", { class: "quiet" }, `${file.name}: ${file.read_as}`)),
      warnings([...found.warnings, ...(isUnclear ? [t("whichColumn")] : [])]),
      table(
        columns,
        found.rows.slice(0, SHOWN).map((row) => columns.map((column) => clipped(row[column]))),
      ),
      el(
        "div",
        { class: "line" },
        columns.length > 1 && labelled(t("textColumn"), select(choices, found.text_column ?? "", option("textColumn"))),
        sheetInput(),
      ),
      others.length > 0 && el("fieldset", { class: "line" }, el("legend", {}, t("keep")), others.map(keepChoice)),
    );
  }

  const ondrop = ({ dataTransfer }) => {
    if (!dataTransfer.files.length) return;
    picker.files = dataTransfer.files;
    choose([...dataTransfer.files]);
  };
  const step = el(
    "section",
    { class: "card", ondrop },
    el("h2", {}, t("messages")),
    el("div", { class: "drop" }, labelled(t("drop"), picker)),
    labelled(t("paste"), paste),
    blocksChoice,
    problem,
    shown,
  );
  step.addTo = (form) => {
    if (isUnclear) throw new Error(t("whichColumn"));
    return addTo(form);
  };
  return step;
}
