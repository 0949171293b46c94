// The gestures that Plotly would take from the page: a plain wheel and an upward swipe must still scroll it.
window.ganttGestures = (drawing, { hold, release, go }) => {
  const { plot } = drawing;
  const WHEEL_REST_MS = 180;
  const SLOP = 8;
  const share = (x) => (x - plot.getBoundingClientRect().left) / plot.clientWidth;

  // The range in which the time that was at `before` is at `after`, magnified by `scale`.
  function moved([from, to], before, after, scale) {
    const length = Math.max((to - from) / scale, 5);
    const start = from + share(before) * (to - from) - share(after) * length;
    return [start, start + length];
  }

  let resting;
  plot.addEventListener(
    "wheel",
    (event) => {
      const zooms = event.ctrlKey || event.metaKey;
      if (!drawing.range || !(zooms || Math.abs(event.deltaX) > Math.abs(event.deltaY))) return;
      event.preventDefault();
      hold();
      const scale = zooms ? Math.exp(-Math.max(-40, Math.min(event.deltaY, 40)) / 100) : 1;
      drawing.preview(moved(drawing.range, event.clientX, event.clientX - (zooms ? 0 : event.deltaX), scale));
      clearTimeout(resting);
      resting = setTimeout(() => {
        go(drawing.range);
        release();
      }, WHEEL_REST_MS);
    },
    { passive: false },
  );

  // Plotly never sees a touch. A tap still comes as a click.
  let grip = null;
  let hasMoved = false;
  function measure({ touches }) {
    const [a, b = a] = touches;
    const spread = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
    return { x: (a.clientX + b.clientX) / 2, y: a.clientY, spread, range: drawing.range };
  }
  function regrip(event) {
    event.stopPropagation();
    grip = event.touches.length && drawing.range ? measure(event) : null;
    if (grip) return hold();
    if (hasMoved) go(drawing.range);
    hasMoved = false;
    release();
  }
  for (const name of ["touchstart", "touchend", "touchcancel"]) {
    plot.addEventListener(name, regrip, { capture: true, passive: true });
  }
  plot.addEventListener(
    "touchmove",
    (event) => {
      if (!grip) return;
      const now = measure(event);
      hasMoved ||= event.touches.length > 1 || Math.abs(now.x - grip.x) > Math.max(SLOP, Math.abs(now.y - grip.y));
      if (hasMoved) drawing.preview(moved(grip.range, grip.x, now.x, now.spread / grip.spread));
    },
    { capture: true, passive: true },
  );

  // Redrawing between a press and its release would lose the click, or end the drag.
  plot.addEventListener("mousedown", ({ button }) => {
    if (button !== 0) return;
    const before = String(drawing.range);
    hold();
    const finish = () => {
      if (String(drawing.range) !== before) go(drawing.range);
      release();
    };
    addEventListener("mouseup", () => setTimeout(finish), { once: true });
  });
};
