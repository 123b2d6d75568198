// Every element is built here, and a string only ever becomes a text node or an attribute's value.
// The content security policy turns off the browser's means of parsing a string as HTML.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Child | Child[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string stands for the class. A function listens: `onclick`.
 * @param {...Content} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const given = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(given)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} parent
 * @param {...Content} children Those that are absent or false are left out.
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat()) if (child) parent.append(child);
}

/**
 * A link that takes the keyboard past the navigation. It leaves the address alone.
 * @param {HTMLElement} main
 */
export function skipLink(main) {
  return h("button", { class: "button skip", onclick: () => main.focus() }, "Skip to content");
}

/** @param {string} href */
export function brand(href) {
  const logo = h("img", { src: "ui/icon.svg", width: 26, height: 26 });
  logo.alt = "";
  return h("a", { class: "brand", href }, logo, "duehook");
}
