// The header, the token, and which view an address stands for.
import { api } from "./api.js";
import { button, el, fill, labelled, select, trouble } from "./dom.js";
import { jobView } from "./job.js";
import { newRun } from "./new-run.js";
import { pastRuns, runView } from "./runs.js";
import { language, t } from "./words.js";

const root = document.documentElement;
const main = document.querySelector("main");
const links = [el("a", { href: "#" }, t("new")), el("a", { href: "#runs" }, t("past"))];
// Kept, so that the files and the trial are still there after a look at a run.
let form;

function lookChoice(name, choices) {
  const onchange = ({ target }) => (root.dataset[name] = localStorage[name] = target.value);
  return labelled(
    t(name),
    select(
      choices.map((choice) => [choice, t(choice)]),
      root.dataset[name],
      { onchange },
    ),
  );
}

function tokenForm() {
  const input = el("input", { type: "password", required: true, autocomplete: "off", pattern: "[!-~]+" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.token = input.value;
    show();
  };
  const wrong = sessionStorage.token && el("p", { class: "error", role: "alert" }, t("wrongToken"));
  return el(
    "form",
    { class: "card", onsubmit },
    el("h1", {}, t("needsToken")),
    labelled(t("token"), input),
    wrong,
    el("button", {}, t("enter")),
  );
}

async function viewOf(hash) {
  const offer = await api("service");
  const [, kind, id] = /^#(runs?)(?:\/(\w+))?$/.exec(hash) ?? [];
  if (!kind) return (form ??= newRun(offer));
  if (!id) return pastRuns();
  const job = await api(`jobs/${id}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  return job ? jobView(job) : runView(id);
}

async function show() {
  const { hash } = location;
  const view = await viewOf(hash).catch((error) =>
    error.status === 401 ? tokenForm() : fill(trouble(), error.message),
  );
  if (hash !== location.hash) return;
  links.forEach((link) => (link.ariaCurrent = link.hash === hash ? "page" : null));
  const isFirst = Boolean(main.querySelector("noscript"));
  fill(main, view);
  if (!isFirst) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

root.lang = language;
fill(
  document.querySelector("header"),
  button(t("skip"), () => main.focus(), { class: "skip" }),
  el("strong", {}, "Cotejar"),
  el("nav", {}, links),
  lookChoice("size", ["normal", "large", "huge"]),
  lookChoice("theme", ["light", "cream", "contrast"]),
);
addEventListener("hashchange", show);
// A file dropped beside its place would otherwise replace the page.
for (const type of ["dragover", "drop"])
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
show();
