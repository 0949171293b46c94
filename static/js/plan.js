// The plan page: its address follows its options, so that a reload or a pasted link gives the plan on show.
(() => {
  const options = document.getElementById("options");
  options?.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.successful) history.replaceState(null, "", detail.xhr.responseURL);
  });

  // An option that was changed while the scripts were loading has yet to get its plan.
  const isChanged = (field) =>
    field.options
      ? field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0)
      : field.checked !== field.defaultChecked || field.value !== field.defaultValue;
  addEventListener("load", () => {
    if (options && [...options.querySelectorAll("input, select")].some(isChanged)) htmx.trigger(options, "input");
  });
})();
