// The quick jump. Focus stays in its field, and the arrow keys choose among what the server found.
(() => {
  const dialog = document.getElementById("jump");
  const field = dialog.querySelector("input");
  const status = dialog.querySelector("[role=status]");
  const list = () => document.getElementById("jump-options");
  const options = () => [...dialog.querySelectorAll("[role=option]")];
  const isCurrent = () => list()?.dataset.for === field.value;
  let chosen = 0;
  let entered = false;

  function restart() {
    entered = false;
    choose(0);
  }

  function open() {
    if (document.querySelector("dialog[open]")) return;
    restart();
    dialog.showModal();
    field.select();
    htmx.trigger(field, "search");
  }

  function choose(position) {
    const all = options();
    chosen = (position + all.length) % all.length || 0;
    for (const [at, option] of all.entries()) option.ariaSelected = at === chosen;
    field.ariaExpanded = all.length > 0;
    field.setAttribute("aria-activedescendant", all[chosen]?.id ?? "");
    all[chosen]?.scrollIntoView({ block: "nearest" });
  }

  // Enter can come before the answer to the last letter, and must not open a match for less than was typed.
  function follow() {
    entered = !isCurrent();
    if (!entered && dialog.open) options()[chosen]?.click();
  }

  function summary() {
    const [shown, others] = [options().length, Number(list().dataset.others)];
    if (!shown) return "Nothing matches. A RunID needs its first 8 characters.";
    if (others) return `${others.toLocaleString("en")} more. Keep typing to narrow them.`;
    return shown === 1 ? "1 match" : `${shown} matches`;
  }

  document.getElementById("open-jump").addEventListener("click", open);
  document.addEventListener("keydown", (event) => {
    const isHeld = event.ctrlKey || event.metaKey;
    // A dialog that has just closed keeps the focus until the next frame.
    const isInSight = !event.target.closest("dialog:not([open])");
    const isTyping = isInSight && event.target.matches("input:not([type=checkbox]), textarea, select");
    if (isHeld ? event.key !== "k" : event.key !== "/" || isTyping) return;
    event.preventDefault();
    open();
  });
  dialog.addEventListener("keydown", (event) => {
    // Escape would also close the side panel behind.
    if (event.key === "Escape") event.stopPropagation();
    if (event.target !== field || event.isComposing) return;
    if (event.key === "Enter") follow();
    else if (event.key === "ArrowDown") choose(chosen + 1);
    else if (event.key === "ArrowUp") choose(chosen - 1);
    else return;
    event.preventDefault();
  });
  field.addEventListener("input", restart);
  dialog.addEventListener("click", ({ target }) => (target === dialog || target.closest("a, button")) && dialog.close());
  dialog.addEventListener("htmx:afterSwap", () => {
    choose(chosen);
    status.textContent = summary();
    if (entered) follow();
  });
  for (const name of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
    dialog.addEventListener(name, () => (status.textContent = "The console did not answer. Type to try again."));
  }
})();
