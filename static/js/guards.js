// Keeps every page from acting by accident. It is not deferred, because a page takes clicks as soon as it is drawn.
(() => {
  const CONTROLS = "a, button, summary, input, [data-panel]";
  // Enter is wanted in a field that says so, and in a plan whose first button only updates it.
  const PLAN_FIELDS = ":is(.plan, dialog form):not(:has([name=replan])) :is(input, select):not([enterkeyhint])";
  const REACTION_MS = 500;
  const TREMOR_PIXELS = 8;
  const PATIENCE_MS = 10000;

  // A control takes no click that was aimed at what lay there before it.
  const controlOf = (element) => element?.closest("label")?.control ?? element?.closest(CONTROLS);
  const underPointer = () => pointer && controlOf(document.elementFromPoint(pointer.x, pointer.y));
  let pointer = null;
  let firstPressed = null;
  let beforeSwap = null;
  let newcomer = null; // what an update put under the pointer, where, and when

  for (const name of ["pointermove", "pointerdown"]) {
    addEventListener(name, ({ x, y, pointerType }) => (pointer = { x, y, isFinger: pointerType === "touch" }), true);
  }
  addEventListener("mousedown", ({ detail, target }) => {
    if (detail === 1) firstPressed = controlOf(target);
  }, true);
  addEventListener("htmx:beforeSwap", () => (beforeSwap = underPointer()));
  addEventListener("htmx:afterSwap", () => {
    const control = underPointer();
    if (control && !control.isEqualNode(beforeSwap)) newcomer = { control, ...pointer, at: performance.now() };
  });

  function isStray({ target, detail: clicks, x, y, timeStamp }) {
    const control = controlOf(target);
    if (!control || !clicks) return false; // the keyboard's clicks count as 0
    if (clicks > 1) return control !== firstPressed || control.matches("[hx-post], [hx-post] button");
    if (control !== newcomer?.control) return false;
    // A mouse that has moved was aimed again. A finger never comes down twice in one place.
    const isAimedAgain = !pointer.isFinger && Math.hypot(x - newcomer.x, y - newcomer.y) >= TREMOR_PIXELS;
    return timeStamp - newcomer.at < REACTION_MS && !isAimedAgain;
  }
  addEventListener("click", (event) => {
    if (!isStray(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, true);

  // Enter in a field confirms no plan. Held down, it presses nothing that comes next.
  addEventListener("keydown", (event) => {
    const { key, repeat, target } = event;
    if (key !== "Enter" || target.matches("textarea")) return;
    if (repeat || target.matches(PLAN_FIELDS)) event.preventDefault();
  }, true);

  // A page posts one form at a time, since a second post would throw away the answer to the first.
  let posting = null;
  let timer = 0;

  function release() {
    clearTimeout(timer);
    posting?.removeAttribute("aria-busy");
    posting = null;
  }
  addEventListener("submit", (event) => {
    if (event.defaultPrevented || event.target.method !== "post") return;
    if (posting) return event.preventDefault();
    posting = event.target;
    posting.setAttribute("aria-busy", "true");
    // No event says that the answer was a download, and some browsers have none for Stop.
    timer = setTimeout(release, PATIENCE_MS);
  });
  addEventListener("pagehide", release);
  window.navigation?.addEventListener("navigate", ({ formData, signal }) => {
    const current = timer; // a post also aborts whatever came before it
    if (formData) signal.addEventListener("abort", () => timer === current && release());
  });
  // A poll that crossed a change of password would carry the old session, and its answer would end the new one.
  addEventListener("htmx:beforeRequest", (event) => posting && event.preventDefault());
})();
