import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/libraries.js";

/**
 * Runs `load(signal)` whenever `inputs` change, and gives `{data, error, stale, reload}`.
 * The last data stays, marked stale, until the new arrives. `delay` lets quick changes settle,
 * and `repeat(data)` says whether to keep asking.
 */
export function useLoad(load, inputs, { delay = 0, repeat } = {}) {
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    async function run() {
      const outcome = await load(signal).then((data) => ({ data }), (error) => ({ error }));
      if (signal.aborted) return;
      setState({ ...outcome, inputs });
      if (outcome.data && repeat?.(outcome.data)) timer = setTimeout(run, 400);
    }
    let timer = setTimeout(run, delay);
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [...inputs, round]);
  const stale = inputs.some((input, at) => input !== state.inputs?.[at]);
  return { data: state.data, error: state.error, stale, reload: () => setRound((n) => n + 1) };
}

/** Wraps what a button does, and gives `{run, busy, error}`. */
export function useAction(action) {
  const [state, setState] = useState({});
  async function run(...given) {
    if (state.busy) return;
    setState({ busy: true });
    setState(await action(...given).then(() => ({}), (error) => ({ error })));
  }
  return { ...state, run };
}

/** Gives a ref, and the size of the element that it is put on. */
export function useSize() {
  const ref = useRef();
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) =>
      setSize({ width: Math.floor(contentRect.width), height: Math.floor(contentRect.height) }),
    );
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, size];
}

export function useTitle(title) {
  useEffect(() => void (document.title = `${title} · ginitree`), [title]);
}

/** A form's submit handler that stays on the page. */
export const submitting = (action) => (event) => {
  event.preventDefault();
  action();
};
