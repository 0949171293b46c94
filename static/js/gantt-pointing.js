// Choosing a box, with the pointer or the keyboard, and the tip that describes it.
window.ganttPointing = (drawing, { activate, move }) => {
  const { plot, root } = drawing;
  const tip = root.querySelector(".gantt-tip");
  const cursor = root.querySelector(".gantt-cursor");
  const MOVES = { "+": "in", "=": "in", "-": "out", PageUp: "earlier", PageDown: "later" };
  const middle = (box) => (box.left + box.right) / 2;
  const least = (items, cost) => items.reduce((best, item) => (cost(item) < cost(best) ? item : best));
  let current = null; // the keyboard's box
  let described = "";

  function describe(lines = [], x = 0, y = 0) {
    // The tip is a live region: writing the same words again would read them out again.
    if (String(lines) !== described) {
      tip.replaceChildren(...lines.map((line) => Object.assign(document.createElement("p"), { textContent: line })));
    }
    described = String(lines);
    tip.style.left = `${Math.max(4, Math.min(x - tip.offsetWidth / 2, plot.clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${y + 8}px`;
  }
  const linesOf = (box) => (box.zoom ? [...box.lines, "Click to zoom in"] : box.lines);

  function point(box) {
    current = box;
    cursor.hidden = !box;
    if (!box) return describe();
    const [left, top, width, height] = [box.left, box.top, box.right - box.left, box.bottom - box.top].map((n) => `${n}px`);
    Object.assign(cursor.style, { left, top, width, height });
    describe(linesOf(box), middle(box), box.bottom);
  }

  // The row and column of the box nearest to where `box` is, or was before a redraw.
  function locate(rows, box) {
    const row = least(rows, ([first]) => Math.abs(first.bottom - box.bottom));
    return [rows.indexOf(row), row.indexOf(least(row, (other) => Math.abs(middle(other) - middle(box))))];
  }

  function start() {
    const boxes = drawing.range ? drawing.rows().flat() : [];
    point(boxes.find((box) => box.window && box.window === drawing.selected) ?? boxes[0] ?? null);
  }

  function step(key) {
    const rows = drawing.rows();
    const [row, column] = locate(rows, current);
    const below = (by) => rows[row + by] && least(rows[row + by], (other) => Math.abs(middle(other) - middle(current)));
    const steps = {
      ArrowLeft: () => rows[row][column - 1] ?? move("earlier"),
      ArrowRight: () => rows[row][column + 1] ?? move("later"),
      ArrowUp: () => below(-1),
      ArrowDown: () => below(1),
      Home: () => rows[row][0],
      End: () => rows[row].at(-1),
    };
    if (!steps[key]) return false;
    point(steps[key]() ?? current);
    cursor.scrollIntoView({ block: "nearest" });
    return true;
  }

  plot.addEventListener("focus", () => plot.matches(":focus-visible") && start());
  plot.addEventListener("blur", () => point(null));
  plot.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (MOVES[key]) move(MOVES[key]);
    else if (!current && key.startsWith("Arrow")) start();
    else if (current && (key === "Enter" || key === " ")) activate(current);
    else if (!current || !step(key)) return;
    event.preventDefault();
  });

  let isListening = false;
  function listen() {
    isListening = true;
    plot.on("plotly_click", ({ points: [{ customdata }] }) => {
      describe();
      activate(customdata);
    });
    plot.on("plotly_unhover", () => {
      delete plot.dataset.over;
      point(current);
    });
    plot.on("plotly_hover", ({ points: [{ customdata, data, pointIndex }], event }) => {
      plot.dataset.over = customdata.zoom ? "merged" : "box";
      const bottom = plot.layout.margin.t + data.y[pointIndex] + data.width[pointIndex];
      describe(linesOf(customdata), event.clientX - plot.getBoundingClientRect().left, bottom);
    });
  }

  return function afterDrawing() {
    // Plotly gives the element its `on` with the first drawing.
    if (!isListening) listen();
    const rows = current ? drawing.rows() : [];
    if (!rows.length) return point(null);
    const sameRow = rows.find(([first]) => first.bottom === current.bottom) ?? [];
    const [row, column] = locate(rows, current);
    point(sameRow.find((box) => box.window && box.window === current.window) ?? rows[row][column]);
  };
};
