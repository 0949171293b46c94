// The plan page: its address follows its options, so that a reload or a pasted link gives the plan on show.
document.getElementById("options")?.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) history.replaceState(null, "", detail.xhr.responseURL);
});
