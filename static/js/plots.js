// What the Gantt and a trigger's history share: asking the server for a figure, and drawing one with Plotly.
window.plots = (() => {
  const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

  // A copy, because Plotly writes in what it is given, with every CSS variable turned into a colour that it can read.
  function themed(plot, { data, layout, config }) {
    const style = getComputedStyle(plot);
    const colours = {};
    const colour = (name) => {
      pen.clearRect(0, 0, 1, 1);
      pen.fillStyle = style.getPropertyValue(name);
      pen.fillRect(0, 0, 1, 1);
      // Plotly parses a colour again for every box, and hexadecimal is the quickest.
      return `#${Array.from(pen.getImageData(0, 0, 1, 1).data, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
    };
    const copy = (value, key) => {
      if (key === "customdata") return value;
      if (Array.isArray(value)) return value.map((item) => copy(item, key));
      if (typeof value === "string" && key.endsWith("color")) {
        colours[value] ??= colour(value.slice(4, -1));
        return colours[value];
      }
      if (!value || typeof value !== "object") return value;
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copy(item, name)]));
    };
    return copy({ data, layout, config }, "");
  }

  // Plotly holds the page for a tenth of a second as it starts. So it starts while the server builds the first figure.
  let loading;
  function loaded() {
    loading ??= new Promise((onload) => {
      document.head.append(Object.assign(document.createElement("script"), { src: document.getElementById("plotly").href, onload }));
    });
    return loading;
  }

  const draw = (plot, figure) => Plotly.react(plot, themed(plot, figure));

  // The console's answer, as { status, headers, body }. Null if there was none, or `request` was aborted.
  async function ask(url, { digest, zone, request, timeout }) {
    const timer = setTimeout(() => request.abort("timeout"), timeout);
    // Asked as htmx asks, so that an expired session answers with where to sign in.
    const headers = { "X-Digest": digest, "HX-Request": "true", "HX-Current-URL": location.href, "X-Time-Zone": zone };
    let response, body;
    loaded();
    try {
      response = await fetch(url, { headers, signal: request.signal });
      if (response.headers.get("Content-Type") === "application/json") body = await response.json();
    } catch {
      if (request.signal.aborted && request.signal.reason !== "timeout") return null;
      response = null;
    } finally {
      clearTimeout(timer);
    }
    const elsewhere = response?.headers.get("HX-Redirect");
    // A proxy with nothing behind it may answer 200, with a page of its own.
    const isForeign = response?.status === 200 && !body && !elsewhere;
    const ok = Boolean(response) && response.status < 500 && !isForeign;
    document.dispatchEvent(new CustomEvent("console:connection", { detail: { ok } }));
    if (elsewhere) location.assign(elsewhere);
    return ok && !elsewhere ? { status: response.status, headers: response.headers, body } : null;
  }

  const onThemeChange = (redraw) => matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

  return { ask, draw, loaded, onThemeChange };
})();
