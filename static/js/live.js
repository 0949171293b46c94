// Keeps every [data-live] part of the page current, and says so when it cannot.
(() => {
  const POLL_MS = 1000;
  const digests = new WeakMap();
  const outdated = new WeakSet();
  const failing = new Map(); // each part whose last poll failed, and the id of the banner that says how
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

  function report(source, banner) {
    if (banner) failing.set(source, banner);
    else failing.delete(source);
    const due = [...failing].filter(([part]) => !part.hidden).map(([, id]) => id);
    const shown = ["offline", "gone"].find((id) => due.includes(id));
    for (const id of ["offline", "gone"]) document.getElementById(id).hidden = id !== shown;
  }

  // A proxy with nothing behind it may answer 404, or 200 with a page of its own. Only the console sends a digest,
  // and its banners are never gone.
  function bannerFor(part, xhr) {
    if (xhr.status === 204 || ["X-Digest", "HX-Redirect", "HX-Refresh"].some((name) => xhr.getResponseHeader(name))) return null;
    return xhr.status === 404 && part.closest("main") ? "gone" : "offline";
  }

  document.addEventListener("htmx:configRequest", ({ detail }) => {
    outdated.delete(detail.elt);
    if (detail.elt.dataset.live === "page") detail.path = location.pathname + location.search;
    if (digests.has(detail.elt)) detail.headers["X-Digest"] = digests.get(detail.elt);
  });
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    const isForeign = detail.requestConfig.elt.matches("[data-live]") && bannerFor(detail.target, detail.xhr);
    if (outdated.has(detail.target) || isForeign) detail.shouldSwap = false;
    else if (detail.xhr.status === 200) digests.set(detail.target, detail.xhr.getResponseHeader("X-Digest") ?? "");
  });
  document.addEventListener("htmx:afterOnLoad", ({ detail }) => {
    if (!detail.elt.matches("[data-live]")) return;
    const banner = bannerFor(detail.elt, detail.xhr);
    detail.elt.inert = banner === "gone";
    report(detail.elt, banner);
  });
  for (const name of ["htmx:sendError", "htmx:timeout"]) {
    document.addEventListener(name, ({ target }) => target.matches("[data-live]") && report(target, "offline"));
  }
  document.addEventListener("console:connection", ({ detail }) => report("script", detail.ok ? null : "offline"));
  document.addEventListener("console:refresh", () => parts().forEach(refresh));
  document.addEventListener("live:refresh", ({ target }) => refresh(target));
  document.addEventListener("visibilitychange", poll);
  setInterval(poll, POLL_MS);
})();
