// What a run paid, a code task's answer, attempts and files, and a plan's verdict.
import { api, download, orNothing, pictureUrl } from "../shared/api.js";
import { useAction, useLoaded } from "../shared/hooks.js";
import { Button, html, Problem, Table, Verdict, Warnings } from "../shared/ui.js";
import { money, number, originsOf, t } from "../shared/words.js";
import { Plan } from "./plan.js";
import { Printed } from "./printed.js";

const PICTURE = /\.(png|jpe?g|gif|webp)$/i;
const MOST_PICTURES = 20;
const STEPS = {
  extract: t("Reading"),
  pack: t("Reading"),
  steps: t("Steps"),
  analysis: t("Analysis"),
  constraints: t("Constraints"),
  synthesis: t("Writing the plan"),
  program: t("Writing the program"),
  execution: t("Running it"),
  check: t("Checking it"),
  review: t("Review"),
};

function Picture({ name, path }) {
  const [url] = useLoaded(() => pictureUrl(path), [path]);
  return url && html`<img alt=${name} src=${url} onLoad=${() => URL.revokeObjectURL(url)} />`;
}

function Answer({ id, report, result }) {
  const [covered, unchecked] = ["covered", "unchecked"].map((name) => (result?.[name] ?? report[name])?.join(", "));
  const [guard, error] = useAction();
  const names = Object.keys(report.files);
  const route = (name) => `runs/${id}/files/${name.split("/").map(encodeURIComponent).join("/")}`;
  // Its last line is where the command saved the files.
  const printed = names.length ? report.response?.replace(/(^|\n\n).*$/, "") : report.response;
  const unverified = t("The program ended without a fault, but nothing has checked its answer.");
  return html`<section class="card">
    <h2>
      <${Verdict} tone=${report.verified ? "good" : "doubt"}
        >${report.verified ? t("Verified") : t("Ran, not verified")}<//
      >
    </h2>
    ${covered && html`<p class="quiet">${t("The check covered {covered}.", { covered })}</p>`}
    <${Warnings}
      lines=${[!report.verified && (covered && unchecked ? t("Not checked: {unchecked}.", { unchecked }) : unverified)]}
    />
    <${Printed} text=${printed ?? ""} />
    ${names
      .filter((name) => PICTURE.test(name))
      .slice(0, MOST_PICTURES)
      .map((name) => html`<${Picture} name=${name} path=${route(name)} />`)}
    <div class="line">
      ${names.map((name) => html`<${Button} onClick=${guard(() => download(route(name)))}>${name}<//>`)}
    </div>
    <${Problem} error=${error} />
  </section>`;
}

function Attempt({ attempt, code, output, error }) {
  const block = (text, kind) => Boolean(text) && html`<pre class=${kind} tabindex="0">${text}</pre>`;
  const end = error ? t("failed") : t("ran without a fault");
  return html`<details>
    <summary>${t("Attempt")} ${attempt}: ${end}</summary>
    ${block(output, "output")} ${block(error, "error")} ${block(code)}
  </details>`;
}

/** It is read again whenever `news` changes. `result` is a job's, which holds more than its run's report. */
export function Report({ id, result, news, isOpen }) {
  const [run, error] = useLoaded(() => api(`runs/${id}`).catch(orNothing), [news]);
  if (!run) return html`<${Problem} error=${error} />`;
  const { report, steps } = run;
  const warnings = report?.warnings ?? result?.warnings ?? [];
  const rows = steps.map((one) => [
    one.step.replace(/^\w+/, (name) => STEPS[name] ?? name),
    one.model,
    ...[one.replies, one.input_tokens, one.output_tokens].map((count) => number(count)),
    money(one.cost),
  ]);
  const headers = [t("Step"), t("Model"), t("Replies"), t("Input tokens"), t("Output tokens"), t("Cost")];
  const [calls, cost] = [run.calls, money(run.cost)];
  return html`<${Warnings} lines=${[...originsOf(result), ...(report?.verdict ? warnings : [])]} />
    ${report?.verdict && html`<${Plan} ...${result ?? report} />`}
    ${report?.attempts && report.status === "success" && html`<${Answer} id=${id} report=${report} result=${result} />`}
    <details class="card" open=${isOpen}>
      <summary>${t("Details")}</summary>
      <${Warnings} lines=${report?.verdict ? [] : warnings} />
      ${report?.attempts?.map((one) => html`<${Attempt} ...${one} />`)}
      <p>${t("Calls to a model: {calls}. Cost: {cost}.", { calls, cost })}</p>
      ${
        rows.length > 0 &&
        html`<h3>${t("Replies used, also those of earlier runs")}</h3>
          <${Table} isStacked headers=${headers} rows=${rows} />`
      }
    </details>`;
}
