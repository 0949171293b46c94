// The runs list: filters that apply as they change, and ticks.
(() => {
  const filters = document.getElementById("filters");
  const list = document.getElementById("runs");
  const boxes = () => [...list.querySelectorAll("input[name=window]")];
  const ticked = () => boxes().filter((box) => box.checked);

  filters?.addEventListener("click", ({ target }) => {
    if (!("from" in target.dataset)) return;
    filters.elements.from.value = target.dataset.from;
    filters.elements.to.value = "";
    filters.requestSubmit();
  });
  // Status and selection change without a page load, so only the URL has them right.
  filters?.addEventListener("formdata", ({ formData }) => {
    const params = new URLSearchParams(location.search);
    for (const name of ["status", "stale", "batch", "behind", "panel"]) {
      for (const value of params.getAll(name)) formData.append(name, value);
    }
  });

  function count() {
    const all = document.getElementById("tick-all");
    if (!all) return;
    const size = ticked().length;
    all.checked = size === boxes().length;
    all.indeterminate = size > 0 && !all.checked;
    document.getElementById("ticked").textContent = `${size} selected`;
  }

  function tickAll(checked) {
    for (const box of boxes()) box.checked = checked;
    count();
  }

  list.addEventListener("change", ({ target }) => {
    if (target.id === "tick-all") tickAll(target.checked);
    count();
    // A poll sent before the tick may bring a page without that row.
    htmx.trigger(list, "live:refresh");
  });
  list.addEventListener("click", ({ target }) => target.id === "untick" && tickAll(false));
  list.addEventListener("htmx:afterSwap", count);
  list.addEventListener("htmx:configRequest", ({ detail }) => {
    if (ticked().length) detail.headers["X-Rows"] = boxes().map((box) => box.value).join(" ");
  });
  document.addEventListener("console:query", () => {
    tickAll(false);
    document.getElementById("content").scrollTo(0, 0);
  });
  addEventListener("pageshow", count);
})();
