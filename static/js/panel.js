// The side panel. The URL's `panel` parameter is the one record of which window is selected.
(() => {
  const panel = document.getElementById("panel");
  const selected = () => new URLSearchParams(location.search).get("panel") || null;
  let shown = null;
  let opener = document.querySelector("[data-opens-panel]"); // where the focus goes when the panel closes

  function markSelected() {
    for (const link of document.querySelectorAll("[data-panel]")) link.classList.toggle("selected", link.dataset.panel === shown);
  }

  function show() {
    if (selected() === shown) return;
    shown = selected();
    panel.hidden = !shown;
    // Until the answer comes the panel shows the last window, whose Rerun must not be pressed by mistake.
    panel.classList.add("loading");
    if (shown) htmx.trigger(panel, "live:refresh");
    markSelected();
    document.dispatchEvent(new CustomEvent("panel:changed", { detail: { window: shown } }));
  }

  function select(key) {
    if (key === shown) return;
    const url = new URL(location);
    if (key) url.searchParams.set("panel", key);
    else url.searchParams.delete("panel");
    history.pushState(null, "", url.href.replace(/([?&]panel=\d+)%3A/, "$1:"));
    show();
  }

  function close() {
    select(null);
    opener?.focus({ preventScroll: true });
  }

  document.addEventListener("panel:open", ({ detail }) => {
    opener = detail.opener;
    select(detail.window);
    panel.focus({ preventScroll: true });
  });
  document.addEventListener("click", (event) => {
    const { target } = event;
    if (target.closest("[data-closes-panel]")) return close();
    // The button is about to be disabled, which would drop the keyboard's place.
    if (target.closest("#panel [hx-post]")) panel.focus({ preventScroll: true });
    const tab = target.closest("a[data-keeps-panel]");
    if (tab) tab.search = shown ? `panel=${shown}` : "";
    const source = target.closest("[data-panel], a, button, label, input");
    if (!source?.dataset.panel || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (!source.href && getSelection().toString()) return;
    event.preventDefault();
    if (!panel.contains(source)) opener = source.href ? source : source.querySelector("a[data-panel]");
    select(source.dataset.panel);
    panel.focus({ preventScroll: true });
  });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && shown && close());

  document.addEventListener("htmx:configRequest", (event) => {
    const { detail } = event;
    if (detail.elt !== panel) return;
    if (!shown) return event.preventDefault();
    detail.parameters.window = shown;
    if (panel.classList.contains("loading")) delete detail.headers["X-Digest"];
  });
  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target === panel) panel.classList.remove("loading");
    markSelected();
  });
  addEventListener("popstate", show);
  // After htmx has read the page, and after the page's own scripts have begun to listen.
  document.addEventListener("DOMContentLoaded", () => setTimeout(show));
})();
