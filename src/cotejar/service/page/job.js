// A job: its progress, what can be done with it, and its results.
import { api, download } from "./api.js";
import { auditView } from "./audit.js";
import { button, el, fill, trouble, warnings } from "./dom.js";
import { recordsView, rejectsView } from "./rows.js";
import { runDetails } from "./runs.js";
import { money, number, t } from "./words.js";

const POLL_MS = 500;
const isActive = (job) => job.status === "queued" || job.status === "running";

export function jobView(first, { isTrial = false } = {}) {
  let job = first;
  const path = `jobs/${job.id}`;
  const problem = trouble();
  const [status, counts, notes, panel] = [el("strong", { role: "status" }), el("span"), el("div"), el("div")];
  const bar = el("progress", { "aria-label": t("progress") });
  const order = (verb) => problem.guard(async () => update(await api(`${path}/${verb}`, "POST")));
  const cancel = button(t("cancel"), order("cancel"));
  const resume = button(t("resume"), order("resume"), { class: "primary" });
  const erase = button(
    t("erase"),
    problem.guard(async () => {
      if (!confirm(t("sureToErase"))) return;
      await api(path, "DELETE");
      location.hash = "runs";
    }),
  );
  const getter = (label, route, attributes) =>
    button(
      t(label),
      problem.guard(() => download(`${path}/${route}`)),
      attributes,
    );
  const downloads = job.kind === "extract" &&
    !isTrial && [
      getter("xlsx", "download?format=xlsx", { class: "primary" }),
      getter("csv", "download?format=csv"),
      getter("rejectsFile", "download?format=xlsx&table=rejects"),
      getter("examplesFile", "examples"),
    ];

  const context = { path, job: () => job, refresh: async () => update(await api(path)) };
  const views =
    job.kind === "extract"
      ? {
          records: recordsView,
          rejects: rejectsView,
          ...(isTrial ? {} : { audit: auditView }),
          calls: () => runDetails(job.id),
        }
      : {};
  const tabs = Object.keys(views).map((name) =>
    button(
      "",
      problem.guard(() => open(name)),
      { name },
    ),
  );
  let opened = "records";
  // One after another, so that the last to be shown is the newest.
  let news = Promise.resolve();

  async function open(name) {
    opened = name;
    tabs.forEach((tab) => (tab.ariaPressed = tab.name === name));
    const view = await (job.kind === "extract" ? views[name](context) : runDetails(job.id, job.result));
    if (opened === name) fill(panel, view);
  }

  function update(now) {
    const before = job;
    job = now;
    const { saved, rejected, records, partly_saved, advice = [] } = job.result ?? {};
    if (status.textContent !== t(job.status)) fill(status, t(job.status));
    fill(
      counts,
      [job.total && t("counts", job.done, job.total, saved, rejected), t("paid", job.calls, money(job.cost))]
        .filter(Boolean)
        .join(" · "),
    );
    if (job.total) Object.assign(bar, { max: job.total, value: job.done });
    bar.hidden = job.status === "done" || (!job.total && !isActive(job));
    [cancel.hidden, resume.hidden, erase.hidden] = [
      !isActive(job),
      isActive(job) || job.status === "done",
      isActive(job) || isTrial,
    ];
    const waiting = job.status === "running" && !job.done && el("p", { class: "quiet" }, t("firstAnswer"));
    fill(
      notes,
      waiting,
      job.error && el("p", { class: "error" }, job.error),
      warnings([...job.warnings, ...(isTrial ? advice : [])]),
    );
    const sizes = { records, rejects: rejected + partly_saved };
    tabs.forEach((tab) => fill(tab, t(tab.name), tab.name in sizes && ` (${number(sizes[tab.name])})`));
    const state = ({ done, status, result }) => JSON.stringify([done, status, result?.texts_with_rejects]);
    if (state(before) !== state(job)) {
      const isOutdated = before.done !== job.done || before.status !== job.status;
      news = news.then(() => (panel.firstChild?.onNews ? panel.firstChild.onNews() : isOutdated && open(opened)));
      news = news.catch((error) => fill(outage, error.message));
    }
  }

  async function follow() {
    // A trial is out of the document while another view is shown, and comes back.
    if (!(isTrial ? view.parentNode : view.isConnected)) return;
    if (isActive(job))
      await context.refresh().then(
        () => fill(outage),
        (error) => fill(outage, error.message),
      );
    setTimeout(follow, POLL_MS);
  }

  const outage = trouble();
  const view = el(
    "div",
    {},
    isTrial ? el("h2", {}, t("trial")) : el("h1", {}, job.name || t(job.kind)),
    el(
      "section",
      { class: "card" },
      el("p", {}, status, " · ", counts),
      bar,
      notes,
      outage,
      el("div", { class: "line" }, cancel, resume, downloads, erase),
      problem,
    ),
    el("div", { class: "tabs" }, tabs),
    panel,
  );
  update(job);
  news = problem.guard(() => open(opened))();
  setTimeout(follow, POLL_MS);
  return view;
}
