// Lets the reader edit and run a chapter's visible cells. Code comes only from the page, the keyboard and this
// browser's storage, and runs only when asked to. tilemodel/notebook/cells.py runs it.

const STOPPED = new Error("stopped");
const NEAR = { rootMargin: "200px" };

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children);
  return node;
}

const button = (label, onclick, title) => element("button", { type: "button", onclick, title }, label);

// An edit is kept under its page and the text that it replaces, so it follows its cell when the book is rearranged.
class Edits {
  #prefix = `tilemodel cell ${new URL(`../${DOCUMENTATION_OPTIONS.pagename}`, import.meta.url).pathname} `;

  /** Every edit to this page, by key. */
  read() {
    try {
      const entries = Object.entries(localStorage).filter(([key]) => key.startsWith(this.#prefix));
      return new Map(entries.map(([key, text]) => [key.slice(this.#prefix.length), text]));
    } catch {
      return new Map();
    }
  }

  /** Keeps `text`, or forgets the edit if that is null. Gives false if the browser refuses. */
  write(key, text) {
    try {
      if (text === null) localStorage.removeItem(this.#prefix + key);
      else localStorage.setItem(this.#prefix + key, text);
      return true;
    } catch {
      return false;
    }
  }
}

// Blocks take the classes that Sphinx gives the stored outputs, and their text is only ever set as text.
function layOut(block, highlighted) {
  const code = (className, ...text) => element("div", { className }, element("div", { className: "highlight" }, element("pre", {}, ...text)));
  const row = (name, texts) =>
    element("tr", {}, ...texts.map((text, index) => element(name, { className: block.numeric[index] ? "text-right" : "text-left" }, text)));
  switch (block.kind) {
    case "title":
      return element("p", {}, element("strong", {}, block.text));
    case "caption":
      return element("p", {}, element("em", {}, block.text));
    case "paragraph":
      return element("p", {}, block.text);
    case "code":
      return code("highlight-python", ...highlighted(block.text));
    case "table": {
      const body = element("tbody", {}, ...block.rows.map((texts) => row("td", texts)));
      return element("table", { className: "table" }, element("thead", {}, row("th", block.columns)), body);
    }
    default:
      return code(`output text_plain tm-cell-${block.kind}`, block.text);
  }
}

function listed(indices) {
  const numbers = new Intl.ListFormat("en-GB").format(indices.map((index) => String(index + 1)));
  return `${indices.length > 1 ? "cells" : "cell"} ${numbers}`;
}

class Cell {
  needs = [];
  editor = null;
  #opened = null;
  #isKept = true;

  constructor(chapter, root, index) {
    Object.assign(this, { chapter, root, index, original: chapter.originals[index] });
    const copies = chapter.originals.slice(0, index).filter((text) => text === this.original).length;
    this.key = `${copies} ${this.original}`;
    this.text = chapter.kept.get(this.key) ?? this.original;
    this.output = root.querySelector(".cell_output") ?? root.appendChild(element("div", { className: "cell_output" }));
    this.output.classList.add("mathjax_ignore");
    this.storedOutput = [...this.output.childNodes];
    this.shownFor = chapter.originals; // the chapter's sources when the output was made
    this.note = "";

    this.runButton = button("Run", () => (this.isRunning ? chapter.stop() : this.run()), "Shift+Enter");
    this.restoreButton = button("Restore", () => this.restore(), "Go back to the book's code. Ctrl+Z undoes this.");
    const copyButton = button("Copy", () => this.copy(), "Copy this code");
    copyButton.hidden = !navigator.clipboard;
    this.status = element("span", { className: "tm-cell-status", role: "status" });
    const name = element("span", { className: "tm-cell-name" }, `Cell ${index + 1}`);
    const input = root.querySelector(".cell_input");
    this.listing = input.firstElementChild;
    input.append(element("div", { className: "tm-cell-bar" }, this.runButton, this.restoreButton, this.status, copyButton, name));
    root.classList.add("tm-cell");

    // Editors are slow to set up, so the plain listing stays until the reader comes near it.
    new IntersectionObserver((entries) => entries.some((each) => each.isIntersecting) && this.open(), NEAR).observe(input);
    input.addEventListener("focusin", () => {
      this.open();
      chapter.python.start();
    });
    if (this.isEdited) this.open();
  }

  open() {
    return (this.#opened ??= this.#replaceListing().catch(() => {
      this.note = "The editor could not be loaded.";
      this.chapter.refresh();
    }));
  }

  async #replaceListing() {
    const { Editor } = await this.chapter.loadEditor();
    const hadFocus = this.listing.contains(document.activeElement);
    const parent = element("div", {});
    this.listing.replaceWith(parent);
    this.editor = new Editor(parent, {
      text: this.text,
      label: `Code of cell ${this.index + 1}`,
      onChange: () => this.changed(),
      keys: { "Shift-Enter": () => this.run(), "Mod-Enter": () => this.run() },
    });
    if (hadFocus) this.editor.view.focus();
  }

  get isRunning() {
    return this.chapter.running.has(this);
  }

  get isEdited() {
    return this.text !== this.original;
  }

  changed() {
    this.text = this.editor.text;
    this.#isKept = this.chapter.edits.write(this.key, this.isEdited ? this.text : null);
    this.note = "";
    this.chapter.refresh();
  }

  async restore() {
    await this.open();
    this.editor.text = this.original;
    this.show(this.storedOutput, this.chapter.originals, "");
    this.editor.mark([]);
    this.runButton.focus();
    this.chapter.refresh();
  }

  async copy() {
    this.note = await navigator.clipboard.writeText(this.text).then(() => "Copied.", () => "The browser refused to copy.");
    this.chapter.refresh();
  }

  show(nodes, sources, note) {
    this.output.replaceChildren(...nodes);
    Object.assign(this, { shownFor: sources, note });
  }

  async run() {
    if (this.isRunning) return;
    const { chapter } = this;
    const sources = chapter.sources;
    chapter.running.add(this);
    chapter.refresh();
    try {
      const answer = chapter.python.ask({ sources, index: this.index });
      const [{ blocks, needs }, { highlighted }] = await Promise.all([answer, chapter.loadEditor()]);
      for (const cell of chapter.cells) cell.needs = needs[cell.index];
      const error = blocks.find(({ kind }) => kind === "error");
      this.show(blocks.map((block) => layOut(block, highlighted)), sources, this.outcome(error));
      for (const index of [...this.needs, this.index]) {
        chapter.cells[index].editor?.mark(error?.cell === index && error.line ? [{ line: error.line, message: error.cause }] : []);
      }
    } catch (error) {
      this.show([], sources, error === STOPPED ? "Stopped." : `Python failed (${error.message}). Run starts it afresh.`);
    }
    chapter.running.delete(this);
    chapter.refresh();
  }

  outcome(error) {
    if (error?.cell === this.index) return error.line ? `Error on line ${error.line}.` : "Error.";
    if (error) return `Not run: it needs ${listed([error.cell])}, which failed.`;
    return this.needs.length ? `Ran after ${listed(this.needs)}.` : "Ran.";
  }

  refresh(sources) {
    const changed = [...this.needs, this.index].filter((index) => sources[index] !== this.shownFor[index]);
    const staleness = changed.includes(this.index) ? "Edited. Shift+Enter runs it." : changed.length && `Run again: ${listed(changed)} changed.`;
    const warning = !this.#isKept && "This browser cannot keep your edit.";
    const status = this.isRunning ? "Running…" : [staleness, (!staleness || this.note === "Copied.") && this.note, warning].filter(Boolean).join(" ");
    if (this.status.textContent !== status) this.status.textContent = status; // a screen reader says each change
    this.root.dataset.state = this.isRunning ? "running" : staleness ? "stale" : "current";
    this.runButton.textContent = this.isRunning ? "Stop" : "Run";
    this.restoreButton.hidden = !this.isEdited;
  }
}

class Chapter {
  edits = new Edits();
  running = new Set();

  constructor(roots, python, loadEditor) {
    Object.assign(this, { python, loadEditor, kept: this.edits.read() });
    this.originals = roots.map((root) => root.querySelector(".cell_input pre").textContent.trimEnd());
    this.cells = roots.map((root, index) => new Cell(this, root, index));
    this.refresh();
    for (const [key, text] of this.kept) {
      if (!this.cells.some((cell) => cell.key === key)) roots[0].before(this.orphan(key, text));
    }
  }

  get sources() {
    return this.cells.map((cell) => cell.text);
  }

  refresh() {
    const { sources } = this;
    for (const cell of this.cells) cell.refresh(sources);
  }

  stop() {
    this.python.stop(STOPPED);
  }

  orphan(key, text) {
    const summary = element("summary", {}, "You edited a cell that the book has since changed. Here is your version.");
    const box = element("details", { className: "tm-answer tm-orphan mathjax_ignore" }, summary, element("pre", {}, text));
    box.append(element("p", { className: "tm-cell-bar" }, button("Discard", () => this.edits.write(key, null) && box.remove(), "Forget this edit")));
    return box;
  }
}

export function start(python, loadEditor) {
  new Chapter([...document.querySelectorAll(".cell:has(> .cell_input)")], python, loadEditor);
}
