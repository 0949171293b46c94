// The dependency graph opens on its subject.
(() => {
  const drawing = document.getElementById("drawing");
  const subject = (drawing?.querySelector("[aria-current]") ?? drawing?.querySelector(".is-failed") ?? drawing?.querySelector("a"))?.parentElement;
  if (subject) {
    drawing.scrollLeft = subject.offsetLeft - (drawing.clientWidth - subject.offsetWidth) / 2;
    drawing.scrollTop = subject.offsetTop - (drawing.clientHeight - subject.offsetHeight) / 2;
  }
})();
