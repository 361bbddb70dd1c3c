// A random sample of saved records, marked one at a time.
import { api } from "./api.js";
import { button, el, fill, trouble } from "./dom.js";
import { markedText, recordList } from "./evidence.js";
import { percent, t } from "./words.js";

const DEALT = 30;

export async function auditView({ path, job, refresh }) {
  if (job().status !== "done") return el("p", { class: "quiet" }, t("notDone"));
  const [rate, current, problem] = [el("p", { role: "status", class: "rate" }), el("div"), trouble()];
  let [audit, at] = [await api(`${path}/audit`), 0];

  const firstUnmarked = () => (audit.sample.findIndex((one) => one.right === null) + 1 || audit.sample.length + 1) - 1;

  async function mark(right) {
    const { position, record } = audit.sample[at];
    audit = await api(`${path}/audit/${position}/${record}`, "PUT", { right });
    show(firstUnmarked(), true);
    if (!right || audit.wrong) await refresh();
  }
  const deal = problem.guard(async () => {
    audit = await api(`${path}/audit`, "POST", { size: DEALT });
    show(firstUnmarked(), true);
  });
  // One queue for both, so that a quick second key marks the next record and not this one again.
  let marking = Promise.resolve();
  const marks = (right) => () => (marking = marking.then(problem.guard(() => audit.sample[at] && mark(right))));

  function show(index, focus) {
    at = index;
    const { sample, wrong, marked, errorRate, low, high } = audit;
    fill(
      rate,
      marked > 0 && t("rate", wrong, marked, percent(errorRate), percent(low), percent(high)),
      wrong > 0 && ` ${t("wrongOnes")}`,
    );
    const back = at > 0 && button(t("back"), () => show(at - 1, true));
    const one = sample[at];
    const choice = (label, right) =>
      button(t(label), marks(right), { "aria-pressed": one.right === null ? null : String(one.right === right) });
    fill(
      current,
      one && el("p", {}, el("strong", {}, t("ofSample", at + 1, sample.length))),
      one && el("article", { class: "card pair" }, markedText(one.id, one.text, [one.saved]), recordList(one.saved)),
      el(
        "div",
        { class: "line" },
        one
          ? [choice("right", true), choice("wrong", false)]
          : sample.length < job().result.records + wrong && button(t("deal", DEALT), deal, { class: "primary" }),
        back,
      ),
    );
    if (focus) current.querySelector("button")?.focus();
  }

  show(firstUnmarked(), false);
  const onkeydown = (event) =>
    ["1", "2"].includes(event.key) &&
    !event.repeat &&
    !event.ctrlKey &&
    !event.altKey &&
    !event.metaKey &&
    marks(event.key === "1")();
  return el("div", { onkeydown }, el("p", { class: "quiet" }, t("aboutAudit")), rate, current, problem);
}
