// Starting a job of any kind.
import { api, form } from "../shared/api.js";
import { useAction } from "../shared/hooks.js";
import { useKept, useKeptLarge } from "../shared/kept.js";
import { Button, Check, FileButton, html, Input, Problem, Tabs } from "../shared/ui.js";
import { t } from "../shared/words.js";
import { Extraction } from "./extraction.js";
import { Fill } from "./sheets.js";
import { withFiles } from "./sources.js";

const follow = (job) => (location.hash = `run/${job.id}`);

function Plan() {
  const [mission, setMission] = useKeptLarge("mission", "");
  const [guard, error] = useAction();
  return html`<h1>${t("Make a plan that a solver checks")}</h1>
    <form class="card" onSubmit=${guard(async () => follow(await api("plan", "POST", { mission })))}>
      <${Input}
        as="textarea"
        rows="10"
        required
        value=${mission}
        onValue=${setMission}
        label=${t("What must be done, how long each part takes, and who is free when")}
      />
      <div class="line"><button class="primary">${t("Make the plan")}</button></div>
      <${Problem} error=${error} />
    </form>`;
}

function Code({ offer }) {
  const [instructions, setInstructions] = useKeptLarge("instructions", "");
  const [files, setFiles] = useKeptLarge("data", []);
  const [twice, setTwice] = useKept("twice", false);
  const [guard, error] = useAction();
  const start = guard(async () =>
    follow(await api("code", "POST", form({ instructions, files, agree: twice ? 2 : null }))),
  );
  return html`<h1>${t("Have a program written and run")}</h1>
    <form class="card" onSubmit=${start}>
      <${Input}
        as="textarea"
        rows="5"
        required
        value=${instructions}
        onValue=${setInstructions}
        label=${t("What to work out or draw")}
      />
      <${FileButton}
        multiple
        label=${t("Choose its files")}
        onFiles=${guard(async (added) => setFiles(await withFiles(files, added, offer)))}
      />
      ${files.map(
        (file, at) =>
          html`<div class="line small">
            <span>${file.name}</span>
            <${Button} onClick=${() => setFiles(files.toSpliced(at, 1))}>${t("Remove")}<//>
          </div>`,
      )}
      <${Check}
        value=${twice}
        onValue=${setTwice}
        label=${t("Verify it: a second program must give the same answer")}
      />
      <div class="line"><button class="primary">${t("Write and run it")}</button></div>
      <${Problem} error=${error} />
    </form>`;
}

export function StartScreen({ offer, place, go }) {
  const tabs = [
    [undefined, t("Read messages")],
    ["fill", t("Finish a sheet")],
    ["plan", t("Plan some work")],
    ...(offer.code ? [["code", t("Work out from files")]] : []),
  ];
  const Form = { fill: Fill, plan: Plan, code: offer.code && Code }[place.job] || Extraction;
  return html`<${Tabs} tabs=${tabs} value=${place.job} onValue=${(job) => go({ job })} />
    <${Form} offer=${offer} place=${place} go=${go} />`;
}
