// The ledger's runs: what they paid, a code task's attempts and files, a plan's verdict.
import { api, download, pictureUrl } from "./api.js";
import { button, el, fill, table, trouble, warnings } from "./dom.js";
import { pager } from "./pager.js";
import { planView } from "./plan.js";
import { moment, money, number, t } from "./words.js";

const PAGE = 20;
const PICTURE = /\.(png|jpe?g|gif|webp)$/i;

export async function pastRuns() {
  const [list, problem] = [el("div"), trouble()];
  const pages = pager(PAGE, (offset) => problem.guard(() => load(offset))());

  async function load(offset) {
    const [{ total, runs }, { jobs }] = await Promise.all([
      api(`runs?limit=${PAGE}&offset=${offset}`),
      api(`jobs?limit=${Math.min(offset + PAGE + 100, 1000)}`),
    ]);
    const byId = new Map(jobs.map((job) => [job.id, job]));
    // A job has no run until its turn comes.
    const waiting = offset
      ? []
      : jobs.filter((job) => job.status === "queued" && !runs.some((run) => run.id === job.id));
    const rows = [...waiting, ...runs].map((run) => {
      const job = byId.get(run.id);
      const name = [t(job?.result?.limit ? "trial" : (run.job ?? run.kind)), job?.name].filter(Boolean).join(": ");
      return [
        el("a", { href: `#run/${run.id}` }, name),
        moment(run.started ?? run.created),
        run.model,
        t((job ?? run).status),
        number(run.calls),
        money(run.cost),
      ];
    });
    fill(
      list,
      rows.length
        ? table(
            ["job", "started", "model", "status", "calls", "cost"].map((key) => t(key)),
            rows,
          )
        : el("p", {}, t("nothing")),
    );
    pages.show(offset, total);
  }

  await load(0);
  return el("div", {}, el("h1", {}, t("past")), el("section", { class: "card" }, list, problem, pages));
}

/** One that is no job of the service. */
export async function runView(id) {
  const run = await api(`runs/${id}`);
  const status =
    run.status === "done" && run.report?.attempts && run.report.status !== "success" ? "noAnswer" : run.status;
  const heading = el(
    "p",
    { class: "card" },
    el("strong", {}, t(status)),
    ` · ${run.model} · ${t("paid", run.calls, money(run.cost))}`,
  );
  return el("div", {}, el("h1", {}, `${t(run.job)}, ${moment(run.started)}`), heading, await details(run));
}

export async function runDetails(id, result) {
  const run = await api(`runs/${id}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  return run ? details(run, result) : el("div");
}

async function details({ id, report, steps }, result) {
  const rows = steps.map((one) => [
    one.step,
    one.model,
    number(one.replies),
    number(one.input_tokens),
    number(one.output_tokens),
    money(one.cost),
  ]);
  return el(
    "div",
    {},
    warnings([
      ...["fallback", "recorded"].filter((mark) => result?.[mark]).map((mark) => t(mark)),
      ...(report?.warnings ?? result?.warnings ?? []),
    ]),
    report?.verdict && planView(result ?? report),
    report?.attempts && [await filesView(id, Object.keys(report.files)), report.attempts.map(attemptView)],
    el(
      "section",
      { class: "card" },
      el("h2", {}, t("used")),
      table(
        ["step", "model", "replies", "tokensIn", "tokensOut", "cost"].map((key) => t(key)),
        rows,
      ),
    ),
  );
}

function attemptView({ attempt, code, output, error }, index, all) {
  const block = (text, kind) => Boolean(text) && el("pre", { class: kind, tabindex: 0 }, text);
  const title = `${t("attempt", attempt)}: ${t(error ? "didNotWork" : "worked")}`;
  return el(
    "details",
    { class: "card", open: index === all.length - 1 },
    el("summary", {}, title),
    block(code),
    block(output, "output"),
    block(error, "error"),
  );
}

async function filesView(id, names) {
  const problem = trouble();
  const route = (name) => `runs/${id}/files/${name.split("/").map(encodeURIComponent).join("/")}`;
  const pictures = await Promise.all(
    names
      .filter((name) => PICTURE.test(name))
      .slice(0, 20)
      .map(async (name) =>
        el("img", {
          alt: name,
          src: await pictureUrl(route(name)),
          onload: ({ target }) => URL.revokeObjectURL(target.src),
        }),
      ),
  );
  const getters = names.map((name) =>
    button(
      name,
      problem.guard(() => download(route(name))),
    ),
  );
  return (
    names.length > 0 &&
    el("section", { class: "card" }, el("h2", {}, t("files")), pictures, el("div", { class: "line" }, getters), problem)
  );
}
