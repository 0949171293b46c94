// The document being edited. The form changes it key by key, so whatever the form has no field for is left alone.
export const SCHEDULE = "properties.typeProperties";
export const isObject = (value) => Boolean(value) && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON?.(value);
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// A double would round a 64-bit id.
const exact = (_key, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value);
export const parse = (text) => JSON.parse(text, exact);

// Definitions match keys in any letter case.
const keyIn = (object, name) => Object.keys(object).find((key) => key.toLowerCase() === name.toLowerCase()) ?? name;

export function get(root, path) {
  return path.split(".").reduce((value, name) => (isObject(value) ? value[keyIn(value, name)] : undefined), root);
}

// Undefined removes the key.
export function set(root, path, value) {
  const [name, ...rest] = path.split(".");
  const key = keyIn(root, name);
  if (rest.length) {
    if (!isObject(root[key])) root[key] = {};
    set(root[key], rest.join("."), value);
  } else if (value === undefined) delete root[key];
  else root[key] = value;
}

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const newRow = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

// A value that is not among the choices is shown as one more, not silently replaced.
export function choose(select, value) {
  select.querySelector("[data-stray]")?.remove();
  let option = [...select.options].find((candidate) => candidate.value.toLowerCase() === value.trim().toLowerCase());
  if (!option) {
    option = select.appendChild(new Option(value, value));
    option.dataset.stray = "";
  }
  option.selected = true;
}
