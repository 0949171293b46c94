// Fills each log that is on show, and follows it until its attempt ends.
(() => {
  const FOLLOW_MS = 1000;
  const MAX_CHARACTERS = 200_000;
  // biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal code begins with the escape character.
  const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;
  const tails = new WeakMap();

  async function follow(log) {
    if (!tails.has(log)) tails.set(log, { position: 0 });
    const tail = tails.get(log);
    if (tail.busy || tail.done || log.closest("details:not([open]), [hidden]")) return;
    tail.busy = true;
    try {
      const response = await fetch(`${log.dataset.log}${tail.position}/`, { redirect: "error", signal: AbortSignal.timeout(10_000) });
      const { text, position, ended } = await response.json();
      Object.assign(tail, { position, done: ended && !text });
      append(log, text.replace(TERMINAL_CODES, ""));
      log.dataset.empty = ended ? "The job wrote nothing." : "No output yet.";
    } catch {
      // The panel's own poll reports a lost connection or session. The next round tries again.
    } finally {
      tail.busy = false;
    }
  }

  function append(log, text) {
    if (!text) return;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
    log.append(text);
    if (!atEnd) return;
    if (log.textContent.length > MAX_CHARACTERS) {
      log.textContent = `[The full log has the earlier lines.]\n${log.textContent.slice(-MAX_CHARACTERS / 2)}`;
    }
    log.scrollTop = log.scrollHeight;
  }

  const followAll = () => document.hidden || document.querySelectorAll("[data-log]").forEach(follow);
  document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "panel" && followAll());
  document.addEventListener("toggle", followAll, true);
  setInterval(followAll, FOLLOW_MS);
})();
