// What the browser keeps across a reload: small things in localStorage, messages and files in IndexedDB.
import { useLayoutEffect, useState } from "./hooks.js";

const STORE = "kept";

export function remember(name, value) {
  localStorage[name] = JSON.stringify(value);
}

export function useKept(name, initial) {
  const [value, set] = useState(() => JSON.parse(localStorage[name] ?? "null") ?? initial);
  useLayoutEffect(() => remember(name, value), [value]);
  return [value, set];
}

const answer = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("cotejar");
opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
// A private window may refuse it, and then they last as long as the page.
const database = await answer(opening).catch(() => null);
const entries = database && (await answer(database.transaction(STORE).objectStore(STORE).getAll()).catch(() => []));
const large = new Map(entries);

/** As `useKept`, for text of any length and for files. */
export function useKeptLarge(name, initial) {
  const [value, set] = useState(large.get(name) ?? initial);
  useLayoutEffect(() => {
    if (large.get(name) === value) return;
    large.set(name, value);
    const writing = database?.transaction(STORE, "readwrite");
    writing?.objectStore(STORE).put([name, value], name);
    writing?.commit();
  }, [value]);
  return [value, set];
}

/** A chosen file is only a pointer, which breaks when the file is saved again or moved. */
export const copyOf = async (file, name = file.name) =>
  new File([await file.arrayBuffer()], name, { lastModified: file.lastModified });
