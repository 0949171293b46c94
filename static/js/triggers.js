// The Triggers pages: ticks, and a graph that opens on its subject.
(() => {
  const page = document.getElementById("triggers");
  const boxes = () => [...page.querySelectorAll("input[name=trigger]")];

  function count() {
    const all = document.getElementById("tick-all");
    if (!all) return;
    const size = boxes().filter((box) => box.checked).length;
    all.checked = size === boxes().length;
    all.indeterminate = size > 0 && !all.checked;
    document.getElementById("ticked").textContent = `${size} selected`;
  }

  document.addEventListener("change", ({ target }) => {
    if (target.id === "tick-all") {
      for (const box of boxes()) box.checked = target.checked;
    }
    count();
  });
  page.addEventListener("htmx:afterSwap", count);
  addEventListener("pageshow", count);

  const drawing = document.getElementById("drawing");
  const subject = (drawing?.querySelector("[aria-current]") ?? drawing?.querySelector(".is-failed") ?? drawing?.querySelector("a"))?.parentElement;
  if (subject) {
    drawing.scrollLeft = subject.offsetLeft - (drawing.clientWidth - subject.offsetWidth) / 2;
    drawing.scrollTop = subject.offsetTop - (drawing.clientHeight - subject.offsetHeight) / 2;
  }
})();
