// Keeps every [data-live] part of the page current, and says so when it cannot.
(() => {
  const POLL_MS = 1000;
  const digests = new WeakMap();
  const outdated = new WeakSet();
  const failing = new Set();
  const parts = () => document.querySelectorAll("[data-live]:not([hidden])");

  // What the user ticked, opened or typed is theirs, and a log fills itself.
  Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "checked" && name !== "open";
  Idiomorph.defaults.callbacks.beforeNodeMorphed = (old, fresh) => !(old.matches?.("[data-log], [data-kept]") && old.id === fresh.id);

  function poll() {
    if (document.hidden) return;
    for (const part of parts()) {
      if (!part.matches(".htmx-request")) htmx.trigger(part, "poll");
    }
  }

  // An answer already on its way tells of the time before a change. It is ignored: htmx logs an abort as an error.
  function refresh(part) {
    outdated.add(part);
    htmx.trigger(part, "poll");
  }

  function report(source, ok) {
    if (ok) failing.delete(source);
    else failing.add(source);
    document.getElementById("offline").hidden = ![...failing].some((part) => !part.hidden);
  }

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    outdated.delete(detail.elt);
    if (detail.elt.dataset.live === "page") detail.path = location.pathname + location.search;
    if (digests.has(detail.elt)) detail.headers["X-Digest"] = digests.get(detail.elt);
  });
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (outdated.has(detail.target)) detail.shouldSwap = false;
    else if (detail.xhr.status === 200) digests.set(detail.target, detail.xhr.getResponseHeader("X-Digest") ?? "");
  });
  document.addEventListener("htmx:afterOnLoad", ({ detail }) => {
    if (detail.elt.matches("[data-live]")) report(detail.elt, detail.xhr.status < 500);
  });
  for (const name of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(name, ({ target }) => target.matches("[data-live]") && report(target, false));
  }
  document.addEventListener("console:connection", ({ detail }) => report("script", detail.ok));
  document.addEventListener("console:refresh", () => parts().forEach(refresh));
  document.addEventListener("live:refresh", ({ target }) => refresh(target));
  document.addEventListener("visibilitychange", poll);
  setInterval(poll, POLL_MS);
})();
