// Choosing a box, with the pointer or the keyboard, and the tip that describes it.
window.ganttPointing = (drawing, { activate, move, go }) => {
  const { plot, root } = drawing;
  const tip = root.querySelector(".gantt-tip");
  const cursor = root.querySelector(".gantt-cursor");
  const MOVES = { "+": "in", "=": "in", "-": "out", PageUp: "earlier", PageDown: "later" };
  const FAILURES = ["failed", "cancelled", "range-failed"];
  const FINGER = 44; // pixels
  const middle = (box) => (box.left + box.right) / 2;
  const least = (items, cost) => items.reduce((best, item) => (cost(item) < cost(best) ? item : best), items[0]);
  let current = null; // the keyboard's box, which is kept while the focus is in the panel
  let hasCursor = false;
  let mouse = null; // its last event over the chart
  let sought = null; // the trigger whose failure the keyboard goes to, once that is drawn
  let described = "";

  function describe(box, x) {
    const lines = box?.zoom ? [...box.lines, "Click to zoom in"] : (box?.lines ?? []);
    // The tip is a live region: writing the same words again would read them out again.
    if (String(lines) !== described) {
      tip.replaceChildren(...lines.map((line) => Object.assign(document.createElement("p"), { textContent: line })));
    }
    described = String(lines);
    if (!box) return;
    const fitsBelow = plot.getBoundingClientRect().top + box.bottom + 8 + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(4, Math.min(x - tip.offsetWidth / 2, plot.clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${fitsBelow ? box.bottom + 8 : box.top - 8 - tip.offsetHeight}px`;
  }

  function within({ clientX, clientY }) {
    const { left, top } = plot.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }
  const boxAt = (x, y) => drawing.boxes().findLast((box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom);

  // To a tap, a failure is as large as a finger, however small it is drawn.
  function failureNear(x, y) {
    const isNear = (at, from, to) => Math.abs(at - (from + to) / 2) <= Math.max(to - from, FINGER) / 2;
    const near = drawing.boxes().filter((box) => FAILURES.includes(box.look) && isNear(x, box.left, box.right) && isNear(y, box.top, box.bottom));
    // A red range is often as wide as the chart, and must not take the taps on the windows above it.
    const targets = near.filter((box) => box.look !== "range-failed" || (box.top <= y && y <= box.bottom));
    return least(targets, (box) => Math.hypot(Math.max(box.left - x, x - box.right, 0), Math.max(box.top - y, y - box.bottom, 0)));
  }

  function mark() {
    const hovered = mouse && boxAt(...within(mouse));
    const pointed = hasCursor && current;
    plot.dataset.over = hovered ? (hovered.zoom ? "merged" : "box") : "";
    cursor.hidden = !pointed;
    if (pointed) {
      const [left, top, width, height] = [current.left, current.top, current.right - current.left, current.bottom - current.top].map((n) => `${n}px`);
      Object.assign(cursor.style, { left, top, width, height });
    }
    if (hovered) describe(hovered, within(mouse)[0]);
    else if (pointed) describe(current, middle(current));
    else describe();
  }

  function point(box) {
    [current, hasCursor, mouse] = [box, true, null];
    mark();
    cursor.scrollIntoView({ block: "nearest" });
    mark(); // scrolling changes the room for the tip
  }

  // The box that stands for `box` after a redraw, which may have moved its lane.
  function counterpart(box) {
    const inLane = drawing.rows().filter(([first]) => first.lane.trigger === box.lane.trigger);
    const depth = ({ bottom, lane }) => bottom - lane.top;
    const row = least(inLane, ([first]) => Math.abs(depth(first) - depth(box))) ?? drawing.rows()[0] ?? [];
    return row.find((other) => other.window && other.window === box.window) ?? least(row, (other) => Math.abs(middle(other) - middle(box)));
  }

  // A range carries the key of the window that needs it.
  const selectedBox = () => drawing.boxes().find((box) => box.window && box.window === drawing.selected && !box.look.startsWith("range"));

  function start() {
    point(current ?? selectedBox() ?? drawing.rows().flat()[0]);
  }

  function step(key) {
    const rows = drawing.rows();
    const row = rows.findIndex(([first]) => first.bottom === current.bottom);
    const nearest = (boxes = []) => least(boxes, (other) => Math.abs(middle(other) - middle(current)));
    const column = rows[row].indexOf(nearest(rows[row]));
    const steps = {
      ArrowLeft: () => rows[row][column - 1] ?? move("earlier"),
      ArrowRight: () => rows[row][column + 1] ?? move("later"),
      ArrowUp: () => nearest(rows[row - 1]),
      ArrowDown: () => nearest(rows[row + 1]),
      Home: () => rows[row][0],
      End: () => rows[row].at(-1),
    };
    if (!steps[key]) return false;
    point(steps[key]() ?? current);
    return true;
  }

  function choose(box) {
    current = box;
    if (box.zoom && box.look === "failed") sought = box.lane.trigger;
    activate(box);
  }

  const failuresOf = (trigger) => drawing.boxes().filter((box) => box.look === "failed" && box.lane.trigger === trigger);

  // In reading order, and round again. A lane with no failure in sight stands for its latest one.
  function nextFailure(isBackwards) {
    const failing = drawing.lanes.filter((lane) => lane.failed);
    const stops = failing.flatMap((lane) => (failuresOf(lane.trigger).length ? failuresOf(lane.trigger) : [{ lane, left: 0 }]));
    if (!stops.length) return document.dispatchEvent(new CustomEvent("console:toast", { detail: { text: "No window has failed in these lanes." } }));
    current ??= selectedBox();
    const order = (stop) => (current ? stop.lane.top - current.lane.top || stop.left - current.left : 0);
    const next = isBackwards ? (stops.findLast((stop) => order(stop) < 0) ?? stops.at(-1)) : (stops.find((stop) => order(stop) > 0) ?? stops[0]);
    plot.focus({ preventScroll: true });
    if (next.look) return point(next);
    [sought, hasCursor] = [next.lane.trigger, true];
    go(next.lane.failed.zoom);
  }

  // A window selected by a link, or by Back, becomes the keyboard's place.
  document.addEventListener("panel:changed", ({ detail }) => {
    if (detail.window && detail.window !== current?.window) current = null;
  });
  plot.addEventListener("focus", () => plot.matches(":focus-visible") && start());
  plot.addEventListener("blur", () => {
    hasCursor = false;
    mark();
  });
  plot.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const pointed = hasCursor && current;
    if (MOVES[key]) move(MOVES[key]);
    else if (!pointed && key.startsWith("Arrow")) start();
    else if (pointed && (key === "Enter" || key === " ")) choose(current);
    else if (!pointed || !step(key)) return;
    event.preventDefault();
  });

  // From anywhere on the page, the panel included. The editor's preview has nowhere to go.
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
    if (!go || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "n" || event.key === "N") nextFailure(event.shiftKey);
  });

  let isTouch = false;
  for (const name of ["pointerdown", "pointermove", "pointerleave"]) {
    plot.addEventListener(name, (event) => {
      isTouch = event.pointerType === "touch";
      mouse = name === "pointermove" && !isTouch ? event : null;
      mark();
    });
  }
  // Plotly would give a tap to the box under its very middle, so it is not told of one.
  plot.addEventListener("mousedown", (event) => isTouch && event.stopPropagation(), { capture: true });
  // The first click opens the panel or zooms, so a double click's second would land on another box.
  let isSecondClick = false;
  plot.addEventListener("mousedown", ({ detail }) => {
    isSecondClick = detail > 1;
  }, { capture: true });
  plot.addEventListener("click", (event) => {
    const box = isTouch && (failureNear(...within(event)) ?? boxAt(...within(event)));
    if (box) choose(box);
  });

  let isListening = false;
  return function afterDrawing() {
    // Plotly gives the element its `on` with the first drawing.
    if (!isListening) {
      plot.on("plotly_click", ({ points: [{ customdata }] }) => {
        if (!isSecondClick) choose(drawing.boxes().find((box) => box.lines === customdata.lines));
      });
    }
    isListening = true;
    const failure = hasCursor && failuresOf(sought).at(-1);
    sought = null;
    if (failure) return point(failure);
    current &&= counterpart(current);
    mark();
  };
};
