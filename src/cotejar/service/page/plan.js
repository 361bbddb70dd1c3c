// A plan's verdict, with its schedule as a timeline.
import { el, table, warnings } from "./dom.js";
import { t } from "./words.js";

const DAYS = [/^(mon|lun)/, /^(tue|mar)/, /^(wed|mi)/, /^(thu|jue)/, /^(fri|vie)/, /^s[aá]/, /^(sun|dom)/];

/** Hours from a number, or from a text such as "Monday 09:30 (+1 week)". */
function hoursOf(time) {
  if (typeof time === "number") return time;
  const [, hour, minute, shift = 0, unit] = /(\d+):(\d+)(?: \(([-+]\d+) (\w+)\))?/.exec(time);
  const day =
    Math.max(
      DAYS.findIndex((name) => name.test(time.toLowerCase())),
      0,
    ) +
    Number(shift) * (unit === "week" ? 7 : 1);
  return day * 24 + Number(hour) + minute / 60;
}

function timeline(schedule) {
  const first = Math.min(...schedule.map((row) => hoursOf(row.start)));
  const length = Math.max(...schedule.map((row) => hoursOf(row.end))) - first;
  const bar = ({ task, start, end }) => {
    const node = el("span", { title: `${task}: ${start} – ${end}` }, task);
    node.style.left = `${(100 * (hoursOf(start) - first)) / length}%`;
    node.style.width = `${(100 * (hoursOf(end) - hoursOf(start))) / length}%`;
    return node;
  };
  const lanes = [...Map.groupBy(schedule, (row) => row.resource ?? row.task)].map(([name, rows]) => [
    el("span", {}, name),
    el("div", {}, rows.map(bar)),
  ]);
  // The table under it says the same.
  return el("div", { class: "timeline", "aria-hidden": "true" }, lanes);
}

export function planView({
  verdict,
  reason,
  schedule,
  deficits,
  conflicts,
  changes,
  constraints_source,
  final_plan,
  disagreements = [],
}) {
  const listed = (key, lines) =>
    lines.length > 0 && [
      el("h3", {}, t(key)),
      el(
        "ul",
        {},
        lines.map((line) => el("li", {}, line)),
      ),
    ];
  const rows = schedule.map((row) => [row.task, row.resource, String(row.start), String(row.end)]);
  return el(
    "section",
    { class: "card" },
    el("h2", {}, t(verdict === "unchecked" ? "verdictUnchecked" : verdict)),
    warnings(
      [
        reason,
        constraints_source === "extracted" && t("extracted"),
        ...deficits.map((one) => t("short", one.needs, one.hours)),
      ].filter(Boolean),
    ),
    rows.length > 0 && [
      timeline(schedule),
      table(
        ["task", "who", "from", "to"].map((key) => t(key)),
        rows,
      ),
    ],
    listed("conflicts", conflicts),
    listed("changes", changes),
    final_plan && [
      el("h3", {}, t("prose")),
      warnings(disagreements),
      el("p", { class: "message", tabindex: 0 }, final_plan),
    ],
  );
}
