// A plan's verdict, with its schedule as a timeline.
import { html, Table, Verdict, Warnings } from "../shared/ui.js";
import { exact, language, number, t } from "../shared/words.js";
import { Constraints } from "./constraints.js";
import { Markdown } from "./markdown.js";

const DAYS = [/^(mon|lun)/i, /^(tue|mar)/i, /^(wed|mi)/i, /^(thu|jue)/i, /^(fri|vie)/i, /^s[aá]/i, /^(sun|dom)/i];
const HOURS_BETWEEN_TICKS = [0.25, 0.5, 1, 2, 3, 4, 6, 12, 24, 48, 168];
const MOST_TICKS = 7;
const VERDICTS = {
  feasible: t("Feasible"),
  infeasible: t("Infeasible"),
  unchecked: t("Not checked by the solver"),
};
const TONES = { feasible: "good", infeasible: "bad", unchecked: "doubt" };

const weekdayOf = (time) => DAYS.findIndex((name) => name.test(time));

/** Hours from a number, or from a text such as "Monday 09:30 (+1 week)". */
function hoursOf(time) {
  if (typeof time === "number") return time;
  const [, hour, minute, shift = 0, unit] = /(\d+):(\d+)(?: \(([-+]\d+) (\w+)\))?/.exec(time);
  const day = Math.max(weekdayOf(time), 0) + Number(shift) * (unit === "week" ? 7 : 1);
  return day * 24 + Number(hour) + minute / 60;
}

/** Writes hours as `sample` is written, in the page's language. */
function clockLike(sample, weekday, hasClock = true) {
  if (typeof sample === "number") return (hours) => `${number(hours)} h`;
  const hasDays = weekdayOf(sample) >= 0;
  return (hours) => {
    // That year began on a Monday.
    const moment = new Date(Date.UTC(2024, 0, 1, 0, Math.round(hours * 60)));
    const style = {
      timeZone: "UTC",
      hourCycle: "h23",
      ...((hasClock || !hasDays) && { hour: "2-digit", minute: "2-digit" }),
      ...(hasDays && { weekday }),
    };
    const later = Math.floor(hours / (hasDays ? 168 : 24));
    const unit = hasDays ? t("wk") : "d";
    return moment.toLocaleString(language, style) + (later ? ` (${later > 0 ? "+" : ""}${later} ${unit})` : "");
  };
}

function Timeline({ schedule }) {
  const [from, to] = [
    Math.min(...schedule.map((row) => hoursOf(row.start))),
    Math.max(...schedule.map((row) => hoursOf(row.end))),
  ];
  const step =
    HOURS_BETWEEN_TICKS.find((hours) => (to - from) / hours <= MOST_TICKS) ??
    Math.ceil((to - from) / MOST_TICKS / 168) * 168;
  const first = Math.floor(from / step) * step;
  const ticks = Array.from({ length: Math.max(Math.ceil((to - first) / step), 1) }, (_, at) => first + at * step);
  const share = (hours) => `${(100 * hours) / (ticks.length * step)}%`;
  const clock = clockLike(schedule[0].start, "short", step < 24);
  // A name inside its bar would be cut to a letter where the plan spans days.
  const lane = ([task, rows]) =>
    html`<span
        >${task}${" "}<small class="quiet"
          >${rows
            .map((row) => row.resource)
            .filter(Boolean)
            .join(", ")}</small
        ></span
      >
      <div>
        <span
          style=${{ left: share(hoursOf(rows[0].start) - first), width: share(hoursOf(rows[0].end) - hoursOf(rows[0].start)) }}
        />
      </div>`;
  // The table under it says the same.
  return html`<div class="timeline" aria-hidden="true" style=${{ "--tick": share(step) }}>
    <ol class="axis">
      ${ticks.map((hours) => html`<li>${clock(hours)}</li>`)}
    </ol>
    ${[...Map.groupBy(schedule, (row) => row.task)].map(lane)}
  </div>`;
}

function Listed({ title, lines }) {
  return (
    lines.length > 0 &&
    html`<h3>${title}</h3>
      <ul>
        ${lines.map((line) => html`<li>${line}</li>`)}
      </ul>`
  );
}

function lacking({ needs, hours }) {
  const what = needs === "time" ? t("time") : needs;
  return t("Hours of {what} short: {hours}", { what, hours: exact(hours) });
}

export function Plan({
  verdict,
  reason,
  schedule,
  deficits,
  conflicts,
  changes,
  constraints_source,
  final_plan,
  disagreements = [],
  mission,
  constraints,
  rules = [],
  quotes = [],
  steps,
}) {
  const time = (given) => clockLike(given, "long")(hoursOf(given));
  const extracted = t("The constraints were drawn from the mission by the model.");
  const headers = [t("Constraint"), ...(quotes.flat().length ? [t("Read from")] : [])];
  const quoted = (at) => quotes[at]?.map((one) => [html`<q>${one}</q>`, " "]);
  const rows = rules.map((rule, at) => [rule, quoted(at)].slice(0, headers.length));
  return html`<section class="card">
      <h2><${Verdict} tone=${TONES[verdict]}>${VERDICTS[verdict]}<//></h2>
      <${Warnings} lines=${[reason, constraints_source === "extracted" && extracted, ...deficits.map(lacking)]} />
      ${
        schedule.length > 0 &&
        html`<${Timeline} schedule=${schedule} />
          <${Table}
            isStacked
            headers=${[t("Task"), t("Who"), t("From"), t("To")]}
            rows=${schedule.map((row) => [row.task, row.resource, time(row.start), time(row.end)])}
          />`
      }
      <${Listed} title=${t("These can't all hold")} lines=${conflicts} />
      <${Listed} title=${t("What would make it feasible")} lines=${changes} />
    </section>
    ${
      mission &&
      html`<section class="card">
        <h2>${t("The mission")}</h2>
        <p class="lines">${mission}</p>
      </section>`
    }
    ${
      (rules.length > 0 || mission) &&
      html`<section class="card">
        <h2>${t("What the solver was told")}</h2>
        ${rules.length > 0 && html`<${Table} isStacked headers=${headers} rows=${rows} />`}
        ${mission && html`<${Constraints} mission=${mission} constraints=${constraints} />`}
      </section>`
    }
    ${
      final_plan &&
      html`<section class="card">
        <h2>${steps?.length === 0 ? t("In short") : t("The model's plan, which is not checked")}</h2>
        <${Warnings} lines=${disagreements} />
        <${Markdown} text=${final_plan} />
      </section>`
    }`;
}
