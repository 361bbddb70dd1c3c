// The address stands for the screen and the place in it: #run/ID?tab=rejects&q=tizas
import { query } from "./api.js";
import { useListener, useState } from "./hooks.js";

function read() {
  const [path, search] = location.hash.slice(1).split(/\?(.*)/);
  return { path, place: Object.fromEntries(new URLSearchParams(search)) };
}

/** `[path, place, go]`. `go(place)` moves within the screen, and adds nothing to the browser's history. */
export function useAddress() {
  const [{ path, place }, set] = useState(read);
  useListener(window, "hashchange", () => set(read()));
  function go(next) {
    history.replaceState(null, "", `#${[read().path, query(next)].join("?").replace(/\?$/, "")}`);
    set(read());
  }
  return [path, place, go];
}
