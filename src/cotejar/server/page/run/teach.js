// Teaching: the most useful message next, with the reader's best guess to confirm or to mend.
import { api, query } from "../shared/api.js";
import { useAction, useLatest, useLayoutEffect, useMemo, usePolling, useRef, useState } from "../shared/hooks.js";
import { Meter, MeterLine } from "../shared/meter.js";
import { Button, Check, html, Problem } from "../shared/ui.js";
import { t } from "../shared/words.js";
import { startOf, useDraft } from "./draft.js";
import { Editor } from "./editor.js";

const [POLL_MS, MOST_SKIPPED] = [1000, 200];

/** The task's meter and the messages to teach next, kept fresh while the reader learns. */
export function useLesson(job, isOn, skip = []) {
  const [lesson, setLesson] = useState();
  const [error, setError] = useState();
  const [latest, asked] = [useLatest(skip), useRef(0)];
  async function load() {
    const mine = ++asked.current;
    try {
      const found = await api(`jobs/${job.id}/lesson?${query({ skip: latest.current.slice(-MOST_SKIPPED) })}`);
      if (mine === asked.current) (setLesson(found), setError());
    } catch (failure) {
      setError(failure);
    }
  }
  useLayoutEffect(() => void (isOn && load()), [isOn, job.done, job.result.rejected, job.result.records, skip.length]);
  usePolling(isOn && Boolean(error ?? lesson?.task.learning), POLL_MS, load);
  return [lesson, error];
}

/** The meter, and the button that puts what was taught to use. */
export function ReadPile({ job, task, offer, onJob, isBrief }) {
  const [withModel, setWithModel] = useState(false);
  const [guard, error] = useAction();
  const read = guard(async () => onJob(await api(`jobs/${job.id}/reread`, "POST", { model: withModel })));
  const model = offer.embedded ? t("the embedded model") : offer.models[0];
  const isHeld = job.status === "held";
  return html`<section class=${isBrief ? "banner" : "card"}>
    ${isBrief ? html`<${MeterLine} meter=${task.meter} />` : html`<${Meter} task=${task} />`}
    <div class="line small">
      <${Button} class=${isHeld ? "primary" : null} disabled=${!task.meter && !withModel} onClick=${read}>
        ${isHeld ? t("Read the whole pile") : t("Read the unsettled ones again")}
      <//>
      <${Check} value=${withModel} onValue=${setWithModel} label=${t("Give what it doubts to {model}", { model })} />
    </div>
    <${Problem} error=${error} />
  </section>`;
}

export function Teach({ job, offer, refresh, onJob }) {
  // Those that were answered or skipped here, as they were left.
  const [passed, setPassed] = useState([]);
  const [lesson, error] = useLesson(
    job,
    true,
    passed.map((row) => row.position),
  );
  // The one on show stays, whatever the reader learns meanwhile.
  const shown = useRef();
  shown.current ??= lesson?.rows.find((one) => !passed.some((row) => row.position === one.position));
  const row = shown.current;

  function pass(left) {
    shown.current = null;
    setPassed([...passed, left]);
    if (left.corrected) refresh();
  }
  function back() {
    shown.current = passed.at(-1);
    setPassed(passed.slice(0, -1));
  }
  const start = row && (row.guess ?? startOf(row));
  const isKnown = row && (row.guess != null || row.corrected);
  const focusOn = useMemo(() => ({ what: start?.length ? "save" : isKnown ? "none" : "field" }), [row]);
  const path = `jobs/${job.id}/rows/${row?.position}`;
  const draft = useDraft({ form: job.result, row, start, path, onSaved: pass });
  return html`<p class="quiet">
      ${t("Enter confirms what is filled in. To mend a field, type, or select words in the message and press the field's number.")}
    </p>
    ${
      row &&
      html`<article class="card pair lesson" tabindex="-1" key=${row.position}>
        <${Editor}
          form=${job.result}
          row=${row}
          path=${path}
          draft=${draft}
          focusOn=${focusOn}
          saveLabel=${t("Confirm")}
          above=${focusOn.what === "none" && html`<p class="badge">${t("It seems to hold no record.")}</p>`}
        >
          <${Button} onClick=${() => pass(row)}>${t("Skip")}<//>
          ${passed.length > 0 && html`<${Button} onClick=${back}>${t("Back")}<//>`}
        <//>
      </article>`
    }
    ${lesson?.rows.length === 0 && !row && html`<p class="card">${t("No message is left to teach.")}</p>`}
    <${Problem} error=${error} />
    ${lesson && html`<${ReadPile} job=${job} task=${lesson.task} offer=${offer} onJob=${onJob} />`}`;
}
