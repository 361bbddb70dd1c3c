import { api } from "./api.js";
import { useAction } from "./hooks.js";
import { Button, html, Problem } from "./ui.js";
import { t } from "./words.js";

const SURE = t(
  "Erase this run, with its messages? What was taught in it goes too, unless something else has used it.",
  "¿Borrar esta ejecución, con sus mensajes? Lo enseñado en ella también se borra, salvo que se haya usado en otra parte.",
);

/** Of a run, unless `path` and `question` are another thing's. */
export function Erase({ id, path = `runs/${id}`, question = SURE, onErased }) {
  const [guard, error] = useAction();
  const erase = guard(async () => {
    if (!confirm(question)) return;
    await api(path, "DELETE");
    onErased();
  });
  return html`<${Button} onClick=${erase}>${t("Erase", "Borrar")}<//><${Problem} error=${error} />`;
}
