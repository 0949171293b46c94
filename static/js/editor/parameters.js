// The rows of the pipeline's parameters. A row that nobody touches keeps its value exactly as it was written.
import { get, isObject, newRow, parse, set } from "./draft.js";

const PATH = "properties.pipeline.parameters";

export function parameters(draft, changed) {
  const list = document.getElementById("parameters");
  const adder = document.getElementById("new-parameter");
  const part = (row, name) => row.querySelector(`[name=${name}]`);
  const rows = () => [...list.children];
  const nameOf = (row) => part(row, "name").value;

  function shown(written) {
    const [type, value] = [String(get(written, "type")).toLowerCase(), get(written, "value")];
    if (type === "securestring" || type === "secureobject") return ["secure", value === draft.mask ? "" : value];
    const text = type === "expression" ? value : written;
    // A one-line field would drop line breaks.
    return typeof text === "string" && !/[\r\n]/.test(text) ? ["text", text] : ["json", JSON.stringify(written)];
  }

  function dress(row) {
    const isSecure = part(row, "kind").value === "secure";
    const placeholder = isSecure ? (row.kept ? "Stored. Type to replace it" : "Secret") : "Value or @expression";
    Object.assign(part(row, "value"), { type: isSecure ? "password" : "text", autocomplete: isSecure ? "new-password" : "off", placeholder });
  }

  function addRow(name, written) {
    const row = list.appendChild(Object.assign(newRow("parameter-row"), { written }));
    const [kind, text] = shown(written);
    if (kind === "secure" && get(written, "value") === draft.mask) row.kept = written;
    part(row, "name").value = name;
    part(row, "kind").value = kind;
    part(row, "value").value = text ?? "";
    dress(row);
    return row;
  }

  function readValue(row) {
    const [kind, text] = [part(row, "kind").value, part(row, "value").value];
    row.isUnreadable = false;
    if (kind === "secure") return !text && row.kept ? row.kept : { type: "SecureString", value: text };
    if (kind === "text") return text;
    try {
      return parse(text);
    } catch {
      row.isUnreadable = true;
      return row.written;
    }
  }

  const address = () => {
    for (const row of rows()) row.querySelector("[data-notes]").dataset.notes = `${PATH}.${nameOf(row)}`;
  };

  function save() {
    const filled = rows().filter((row) => nameOf(row) || row.written !== "");
    set(draft.document, PATH, Object.fromEntries(filled.map((row) => [nameOf(row), row.written])));
    address();
    changed();
  }

  list.addEventListener("input", ({ target }) => {
    const row = target.closest("li");
    // A typed secret must not be uncovered by a slip in the drop-down.
    if (target.name === "kind" && part(row, "value").type === "password") part(row, "value").value = "";
    if (target.name !== "name") row.written = readValue(row);
    dress(row);
    save();
  });
  list.addEventListener("click", ({ target }) => {
    if (!target.closest("button")) return;
    target.closest("li").remove();
    adder.focus();
    save();
  });
  adder.addEventListener("click", () => {
    part(addRow("", ""), "name").focus();
    address();
  });

  return {
    fill() {
      const written = get(draft.document, PATH);
      list.replaceChildren();
      for (const [name, value] of Object.entries(isObject(written) ? written : {})) addRow(name, value);
      address();
    },
    // What the document cannot hold, so the server never hears of it.
    findings() {
      return rows().flatMap((row, at) => {
        const isRepeated = nameOf(row) && rows().findIndex((other) => nameOf(other) === nameOf(row)) < at;
        const message = isRepeated ? "is given twice. Rename or remove one." : row.isUnreadable && "is not valid JSON. Put text in quotes, or choose Text.";
        return message ? [{ kind: "error", field: `${PATH}.${nameOf(row)}`, message }] : [];
      });
    },
    explain(values) {
      for (const row of rows()) row.querySelector(".evaluated").textContent = Object.hasOwn(values, nameOf(row)) ? values[nameOf(row)] : "";
    },
  };
}
