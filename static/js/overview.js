// Incident cards and the strips of recent windows.
(() => {
  const STEPS = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" };

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    const typed = [...document.querySelectorAll(".incident textarea")].find((field) => field.value);
    const used = document.querySelector(".incident .menu[open]") ?? typed;
    if (used) detail.headers["X-Incident"] = used.closest(".incident").dataset.incident;
  });

  document.addEventListener("console:done", ({ target }) => {
    const menu = target.closest(".incident .menu");
    if (!menu) return;
    target.reset();
    menu.open = false;
    menu.querySelector("summary").focus();
  });

  document.addEventListener("toggle", ({ target }) => {
    if (!target.matches(".incident .menu[open]")) return;
    target.querySelector("textarea")?.focus();
    target.querySelector(".popover").scrollIntoView({ block: "nearest" });
  }, true);

  // A strip is one stop for Tab, and the arrow keys move along it.
  document.addEventListener("keydown", (event) => {
    if (!event.target.matches(".strip a") || !(event.key in STEPS) || event.altKey) return;
    event.preventDefault();
    event.target[STEPS[event.key]]?.focus();
  });
})();
