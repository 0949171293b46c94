"""The Gantt chart as a user meets it: what is painted where, read from the page's SVG."""

_FIND = """([look, key]) => {
  const plot = document.querySelector(".gantt-plot");
  if (!plot) return null;
  const at = plot.data?.find((trace) => trace.name === look)?.customdata.findIndex((box) => !key || box.window === key);
  const path = plot.querySelectorAll(`[data-look="${look}"] path`)[at];
  if (!path) return null;
  const { left, right, top, bottom } = path.getBoundingClientRect();
  const edge = plot.getBoundingClientRect();
  const hatch = path.style.fill.match(/#([^"]+)/)?.[1];
  const painted = hatch ? document.getElementById(hatch).querySelector("rect") : path;
  const [red, green, blue] = getComputedStyle(painted).fill.match(/[0-9.]+/g).map(Number);
  return {
    left: Math.max(left, edge.left), right: Math.min(right, edge.right), top, bottom,
    colour: { [red]: "red", [green]: "green", [blue]: "blue" }[Math.max(red, green, blue)],
    solid: getComputedStyle(path).fillOpacity === "1",
    window: plot.data.find((trace) => trace.name === look).customdata[at].window,
  };
}"""


def box(page, look, window=None):
    """Wait until a box has this look, and give its edges, colour, solidity and window."""
    return page.wait_for_function(_FIND, arg=[look, window]).json_value()


def wait_for_no_box(page, look):
    page.locator(f'.gantt-plot [data-look="{look}"]').wait_for(state="detached")


def middle(found):
    return (found["left"] + found["right"]) / 2, (found["top"] + found["bottom"]) / 2


def click(page, found):
    page.mouse.click(*middle(found))


def shown_range(page):
    return page.evaluate("document.querySelector('.gantt-plot').layout.xaxis.range")
