// Creating, editing and deleting what is stored under a name: schedules, flows and destinations.
// A PUT replaces all of one, so each says what it expects to find there.

import { icon } from "../shared/icons.js";
import { action } from "./actions.js";
import { invalid, isRefusal, path, read, send } from "./api.js";
import { ask } from "./dialog.js";
import { field, input } from "./fields.js";
import { capitalised } from "./format.js";
import { currentRoute, href } from "./route.js";

/** @typedef {import("../shared/dom.js").Content} Content */
/** @typedef {import("./values.js").Values} Values */
/**
 * @typedef {object} Kind
 * @property {"schedule" | "flow" | "destination"} noun
 * @property {string} example A name.
 * @property {(isNew: boolean) => Content[]} fields
 * @property {(text: string) => Values} [parse] Makes a form's values of an answer.
 * @property {(values: Values, stored: Values, beware: import("./form.js").Beware) => Values | string} [body]
 */

/**
 * @param {Kind} kind
 * @param {string} name
 */
export function addressOf({ noun }, name) {
  return `v1/${noun}s/${path`${name}`}`;
}

/** @param {Kind} kind */
export function createButton(kind) {
  const { noun, example, fields, body = (values) => values } = kind;
  const open = () =>
    ask({
      title: `New ${noun}`,
      fields: [
        field("Name", input("name", { required: true, autofocus: true, placeholder: example })),
        ...fields(true).flat(),
      ],
      confirm: `Create ${noun}`,
      async submit({ name, ...values }, { beware }) {
        try {
          await send("PUT", addressOf(kind, name), body(values, {}, beware), {
            "if-none-match": "*",
          });
        } catch (error) {
          const isTaken = isRefusal(error, "precondition_failed");
          throw isTaken ? invalid("name", "is in use: choose another") : error;
        }
        return `${capitalised(noun)} created`;
      },
    });
  return action([icon("plus"), `New ${noun}`], open, { style: "primary" });
}

/**
 * @param {Kind} kind
 * @param {string} name
 * @param {string} size
 */
export function editButton(kind, name, size) {
  const { noun, fields, parse = JSON.parse, body = (values) => values } = kind;
  async function open() {
    const { text, unchanged } = await read(addressOf(kind, name));
    const stored = parse(text);
    ask({
      title: `Edit ${name}`,
      intro: text.includes("REDACTED") && "Leave REDACTED in place to keep a stored secret.",
      fields: fields(false).flat(),
      values: stored,
      confirm: "Save",
      async submit(values, { beware }) {
        await send(
          "PUT",
          addressOf(kind, name),
          body({ ...stored, ...values }, stored, beware),
          unchanged,
        );
        return `${capitalised(noun)} saved`;
      },
    });
  }
  return action("Edit", open, { style: size, id: `edit ${name}` });
}

/**
 * @param {Kind} kind
 * @param {string} name
 * @param {string} size
 * @param {string} consequence
 */
export function deleteButton(kind, name, size, consequence) {
  const open = () =>
    ask({
      title: `Delete this ${kind.noun}?`,
      intro: consequence,
      confirm: "Delete",
      isDestructive: true,
      async submit() {
        await send("DELETE", addressOf(kind, name));
        const { section, id } = currentRoute();
        if (id === name) location.hash = href(section);
        return `${capitalised(kind.noun)} deleted`;
      },
    });
  const style = `${size} caution ${size && "quiet"}`;
  return action("Delete", open, { style, id: `delete ${name}` });
}
