// The header, the token, and which screen an address stands for.
import { Labels } from "./lists/labels.js";
import { PastRuns } from "./lists/runs.js";
import { Tasks } from "./lists/tasks.js";
import { RunScreen } from "./run/screen.js";
import { useAddress } from "./shared/address.js";
import { api } from "./shared/api.js";
import { useLayoutEffect, useListener, useLoaded, useRef, useState } from "./shared/hooks.js";
import { Button, Choice, html, Input, Menu, Problem } from "./shared/ui.js";
import { language, t } from "./shared/words.js";
import { StartScreen } from "./start/screen.js";
import { render } from "./vendor/preact.js";

const root = document.documentElement;
const LINKS = [
  ["", t("New run")],
  ["tasks", t("Tasks")],
  ["runs", t("Past runs")],
];
const SIZES = [
  ["normal", t("Normal")],
  ["large", t("Large")],
  ["huge", t("Very large")],
];
const THEMES = [
  ["light", t("Light")],
  ["cream", t("Cream")],
  ["contrast", t("High contrast")],
];

function Look({ name, ...choice }) {
  const [value, setValue] = useState(root.dataset[name]);
  const choose = (chosen) => setValue((root.dataset[name] = localStorage[name] = chosen));
  return html`<${Choice} value=${value} onValue=${choose} ...${choice} />`;
}

function TokenForm({ onToken }) {
  const [token, setToken] = useState("");
  const onSubmit = (event) => (event.preventDefault(), onToken(token));
  return html`<form class="card" onSubmit=${onSubmit}>
    <h1>${t("Whoever runs this service has its token.")}</h1>
    <p>${t("If that is you, open the link that “cotejar serve” printed.")}</p>
    <${Input} label=${t("Access token")} type="password" required pattern="[!-~]+" value=${token} onValue=${setToken} />
    <${Problem} error=${sessionStorage.token && t("That token is wrong.")} />
    <button>${t("Enter")}</button>
  </form>`;
}

function Screen({ path, ...given }) {
  const [, id] = /^runs?\/(\w+)$/.exec(path) ?? [];
  if (id) return html`<${RunScreen} key=${id} id=${id} ...${given} />`;
  return html`<${{ runs: PastRuns, tasks: Tasks, labels: Labels }[path] ?? StartScreen} ...${given} />`;
}

function App() {
  const [path, place, go] = useAddress();
  const [token, setToken] = useState(sessionStorage.token);
  const [offer, error] = useLoaded(() => api("service"), [token]);
  const [main, shown] = [useRef(), useRef(path)];
  useLayoutEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);
  // A file dropped beside its place would otherwise replace the page.
  for (const type of ["dragover", "drop"])
    useListener(window, type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());

  return html`<header>
      <${Button} class="skip" onClick=${() => main.current.focus()}> ${t("Skip to the content")} <//>
      <strong>Cotejar</strong>
      <nav>
        ${LINKS.map(([to, label]) => html`<a href="#${to}" aria-current=${to === path ? "page" : null}>${label}</a>`)}
      </nav>
      <${Menu} label=${t("Appearance")}
        ><${Look} name="size" label=${t("Text size")} options=${SIZES} />
        <${Look} name="theme" label=${t("Colours")} options=${THEMES}
      /><//>
    </header>
    <main tabindex="-1" ref=${main}>
      ${
        error?.status === 401
          ? html`<${TokenForm} onToken=${(given) => setToken((sessionStorage.token = given))} />`
          : html`<${Problem} error=${error} />`
      }
      ${offer && html`<${Screen} path=${path} place=${place} go=${go} offer=${offer} />`}
    </main>`;
}

/** The link that the service prints. Its token leaves the address, so that it is not copied or bookmarked. */
function signIn() {
  if (!location.hash.startsWith("#token=")) return false;
  sessionStorage.token = new URLSearchParams(location.hash.slice(1)).get("token");
  history.replaceState(null, "", location.pathname);
  return true;
}

signIn();
addEventListener("hashchange", () => signIn() && location.reload());
root.lang = language;
document.body.replaceChildren();
render(html`<${App} />`, document.body);
