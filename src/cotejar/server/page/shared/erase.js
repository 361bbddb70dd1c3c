import { api } from "./api.js";
import { useAction } from "./hooks.js";
import { ask, Button, html, Problem } from "./ui.js";
import { t } from "./words.js";

const SURE = t("Erase this run, with its messages? What was taught in it goes too, unless something else has used it.");

/** Of a run, unless `path` and `question` are another thing's. */
export function Erase({ id, path = `runs/${id}`, question = SURE, onErased }) {
  const [guard, error] = useAction();
  const erase = guard(async () => {
    if (!(await ask(question, [[true, t("Erase"), "danger"]]))) return;
    await api(path, "DELETE");
    onErased();
  });
  return html`<${Button} class="danger" onClick=${erase}>${t("Erase")}<//><${Problem} error=${error} />`;
}
