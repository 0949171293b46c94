// The runs list: filters that apply as they change, and polls that keep the ticked rows.
(() => {
  const filters = document.getElementById("filters");
  const list = document.getElementById("runs");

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

  // A poll sent before the tick may bring a page without that row.
  list.addEventListener("change", () => htmx.trigger(list, "live:refresh"));
  list.addEventListener("htmx:configRequest", ({ detail }) => {
    const boxes = [...list.querySelectorAll("input[name=window]")];
    if (boxes.some((box) => box.checked)) detail.headers["X-Rows"] = boxes.map((box) => box.value).join(" ");
  });
  document.addEventListener("console:query", () => document.getElementById("content").scrollTo(0, 0));
})();
