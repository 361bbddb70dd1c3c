// What every screen does with time: loading, acting, polling and listening.
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";

export { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";

/** A box that always holds this render's value, for work that outlives the render. */
export function useLatest(value) {
  const box = useRef();
  box.current = value;
  return box;
}

/** `[value, error, setValue]`. The earlier value stays until the next comes, and an overtaken answer is dropped. */
export function useLoaded(load, dependencies) {
  const [{ value, error }, set] = useState({});
  useLayoutEffect(() => {
    let isWanted = true;
    Promise.resolve(load()).then(
      (loaded) => isWanted && set({ value: loaded }),
      (failure) => isWanted && set((before) => ({ value: before.value, error: failure })),
    );
    return () => (isWanted = false);
  }, dependencies);
  return [value, error, (given) => set({ value: given })];
}

/** `[guard, error, setError]`. `guard(work)` is a handler that keeps its failure and doesn't run twice at once. */
export function useAction() {
  const [error, setError] = useState();
  const isBusy = useRef(false);
  const guard =
    (work) =>
    async (...given) => {
      if (given[0]?.type === "submit") given[0].preventDefault();
      if (isBusy.current) return;
      isBusy.current = true;
      setError();
      try {
        await work(...given);
      } catch (failure) {
        setError(failure);
      }
      isBusy.current = false;
    };
  return [guard, error, setError];
}

/** Runs `work` again and again while `isOn`, one turn after another. */
export function usePolling(isOn, milliseconds, work) {
  const latest = useLatest(work);
  useLayoutEffect(() => {
    let [timer, isWanted] = [null, isOn];
    const wait = () => isWanted && (timer = setTimeout(() => latest.current().finally(wait), milliseconds));
    wait();
    return () => ((isWanted = false), clearTimeout(timer));
  }, [isOn]);
}

export function useListener(target, type, listener) {
  const latest = useLatest(listener);
  useLayoutEffect(() => {
    const call = (event) => latest.current(event);
    target.addEventListener(type, call);
    return () => target.removeEventListener(type, call);
  }, []);
}

/** Single keys that work wherever the focus is, unless it is where text is typed. */
export function useKeys(handlers) {
  useListener(document, "keydown", (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox], [type=file]), textarea, select");
    if (isTyping || event.repeat || event.ctrlKey || event.altKey || event.metaKey || !handlers[event.key]) return;
    event.preventDefault();
    handlers[event.key]();
  });
}

/** `focus(find)` moves the focus to what `find()` gives, once the screen shows the present state. */
export function useFocus() {
  const [wanted, setWanted] = useState();
  useLayoutEffect(() => void wanted?.find()?.focus(), [wanted]);
  return (find) => setWanted({ find });
}
