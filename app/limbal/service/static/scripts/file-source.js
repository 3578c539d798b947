// The files of one person, each with its eye, and the outcome of their submission.

import { confirmDiscard } from "./confirmation.js";
import { createElement, instantiateTemplate } from "./dom.js";
import { openFileDialog } from "./files.js";
import { EYE_NAMES } from "./messages.js";
import { showNotice, showStatus } from "./status.js";
import { runTask } from "./tasks.js";

const PART_LABELS = { ...EYE_NAMES, image: "Both eyes" };

export class FileSource {
  #elements;
  /** `{name, file, row}` for each file, where `name` is that of its multipart part. */
  #parts = [];
  #outcome = null;

  /** `Outcome` is Enrollment or Identification. `submitLabel` is the verb that names it. */
  constructor(container, Outcome, submitLabel) {
    this.#elements = instantiateTemplate("file-source", container);
    const { zones, submit, removeAll, nextPerson } = this.#elements;
    for (const zone of zones.children) {
      zone.querySelector("button").onclick = () =>
        openFileDialog((files) => this.addFiles(files, { partName: zone.dataset.part }), { multiple: true });
    }
    submit.textContent = submitLabel;
    submit.onclick = () => {
      this.#outcome ??= new Outcome(this.#parts, { onChange: () => this.refresh() });
      this.refresh();
    };
    removeAll.onclick = () => this.#setParts([]);
    nextPerson.onclick = async () => (await confirmDiscard(this.#outcome.describeUnsavedWork())) && this.#setParts([]);
  }

  get hasUnsavedWork() {
    return Boolean(this.#outcome?.describeUnsavedWork());
  }

  /** Files that arrive after a final outcome are the next person's. */
  async addFiles(files, { partName = "image" } = {}) {
    const outcome = this.#outcome;
    const newParts = files.map((file) => this.#createPart(partName, file));
    if (!outcome?.isFinal) {
      this.#setParts([...this.#parts, ...newParts]);
      if (outcome) showNotice("The earlier files are still listed. Remove them if they are another person's.");
    } else {
      this.refresh(); // show what the dialog refers to
      if (!(await confirmDiscard(outcome.describeUnsavedWork()))) return;
      this.#setParts(newParts);
      showNotice("The previous person's files were removed.");
    }
  }

  refresh() {
    const { results, submit } = this.#elements;
    results.replaceChildren();
    this.#renderList([]);
    runTask(async (signal) => {
      if (this.#outcome) {
        await this.#outcome.show(results, signal);
        this.#renderList(this.#outcome.listPartNotes());
      } else if (this.#parts.length > 0) {
        showStatus(`Check each file's eye, then press “${submit.textContent}”.`);
      } else {
        showStatus("Drop or choose the images of one person.");
      }
    });
  }

  #setParts(parts) {
    this.#parts = parts;
    this.#outcome = null;
    const { list } = this.#elements;
    const rows = new Set(parts.map(({ row }) => row));
    // Rows that stay are not moved, so they keep the focus.
    for (const row of [...list.children]) if (!rows.delete(row)) row.remove();
    list.append(...rows);
    this.refresh();
  }

  /** Each of `notes` is `{partIndex, text, tone}`. */
  #renderList(notes) {
    const { actions, submit, removeAll, nextPerson } = this.#elements;
    const isFinal = Boolean(this.#outcome?.isFinal);
    actions.hidden = this.#parts.length === 0;
    submit.hidden = removeAll.hidden = isFinal;
    nextPerson.hidden = !isFinal;
    for (const [index, { row }] of this.#parts.entries()) {
      const spans = notes
        .filter(({ partIndex }) => partIndex === index)
        .map(({ text, tone }) => createElement("span", { className: tone }, `${text} `));
      row.querySelector(".note").replaceChildren(...spans);
      row.querySelector("select").disabled = row.querySelector("button").hidden = isFinal;
    }
  }

  #createPart(name, file) {
    const part = { name, file };
    const options = Object.entries(PART_LABELS).map(
      ([value, label]) => new Option(label, value, false, value === name),
    );
    const select = createElement("select", { ariaLabel: `Eye in ${file.name}` }, ...options);
    select.onchange = () => {
      part.name = select.value;
      this.#setParts(this.#parts);
    };
    const removePart = () => this.#setParts(this.#parts.filter((other) => other !== part));
    part.row = createElement(
      "li",
      { className: "toolbar" },
      createElement("div", {}, createElement("p", {}, file.name), createElement("p", { className: "note" })),
      select,
      createElement("button", { ariaLabel: `Remove ${file.name}`, onclick: removePart }, "Remove"),
    );
    return part;
  }
}
