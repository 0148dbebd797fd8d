// Brings the playground to life. Its state is the text of each knob, and all that it shows for a state comes from
// Python (tilemodel/explorers/playground/page.py). Typing only saves the text and restarts a timer.

const [{ isLink, readLink, writeLink }, drafts] = await Promise.all(
  ["links", "drafts"].map((name) => import(`./playground-${name}.js${new URL(import.meta.url).search}`)),
);

const PAUSE_MS = 150; // in typing, before Python is asked
const MAX_FILE_BYTES = 256 * 1024; // the model's own limit
const LOADING = "Python is loading. You can type meanwhile.";
const element = (name, properties) => Object.assign(document.createElement(name), properties);

class Playground {
  #draft = {}; // the one on show; it has no id while the text is an example's or a link's
  #link = null; // the fragment whose text is on show, or ""
  #isLoading = false; // texts are being put into the controls, which is no edit
  #changes = 0;
  #isAsking = false;
  #timer;
  #answer = {};
  #litLine = null;
  #unfolded = new Set(); // the subjects of the pictures that the reader has opened
  #isKernelNew = false; // so the editor has yet to scroll to it

  constructor(root, python, Editor) {
    Object.assign(this, { root, python, defaults: JSON.parse(root.dataset.defaults) });
    this.texts = this.defaults;
    this.controls = Object.fromEntries([...root.querySelectorAll(".tm-knob [name]")].map((each) => [each.name, each]));
    this.examples = [...root.querySelectorAll("[data-preset]")].map((each) => JSON.parse(each.dataset.preset).source);
    this.part("text").replaceChildren();
    this.editor = new Editor(this.part("text"), {
      text: this.defaults.source,
      label: "Your kernel's file",
      onChange: (change) => this.#isLoading || this.takeText(change),
      onLine: (line, isCursor) => this.light(line, isCursor),
    });
    for (const hidden of root.querySelectorAll("[hidden]:not(input)")) hidden.hidden = false;
    root.dataset.state = "loading";
  }

  part(name) {
    return this.root.querySelector(`.tm-${name}`);
  }

  say(...message) {
    this.part("status").replaceChildren(...message);
  }

  listen() {
    const { root } = this;
    const file = root.querySelector("[type=file]");
    const actions = { open: () => file.click(), link: () => this.copyLink(), discard: () => this.discard() };
    const lineAt = (target) => Number(target.closest("[data-line]")?.dataset.line) || null;
    root.addEventListener("click", ({ target }) => {
      const { action, preset, texts, subject } = target.dataset;
      if (action) actions[action]();
      else if (preset) this.open({ texts: JSON.parse(preset) });
      else if (texts) this.apply(JSON.parse(texts));
      else if (subject) this.fold(subject, target.parentNode);
      else if (lineAt(target) && !target.closest("a") && getSelection().isCollapsed) this.editor.reveal(lineAt(target));
    });
    root.addEventListener("input", ({ target: { name, value } }) => {
      this.#isKernelNew ||= name === "function";
      if (name in this.controls) this.change(name === "function" ? { function: value, arguments: "" } : { [name]: value });
    });
    this.part("report").addEventListener("pointerover", ({ target }) => this.light(lineAt(target)));
    this.part("drafts select").addEventListener("change", ({ target }) => {
      this.open(drafts.listDrafts().find(({ id }) => id === target.value) ?? { texts: this.texts });
    });
    file.addEventListener("change", () => this.openFile(file.files[0]).finally(() => (file.value = "")));
    for (const type of ["dragover", "drop"]) {
      const onDrag = (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault(); // or the browser would leave the page for the file
        event.stopPropagation(); // or the editor would insert it
        if (type === "drop") this.openFile(event.dataTransfer.files[0]);
      };
      window.addEventListener(type, onDrag, { capture: true });
    }
    window.addEventListener("popstate", () => this.arrive());
    window.addEventListener("storage", () => this.showDrafts());
    window.addEventListener("beforeunload", (event) => this.isUnsaved && event.preventDefault());
  }

  // An entry of the browser's history remembers the link that was on show there, so it outlasts a click in Contents.
  async arrive() {
    const link = isLink(location.hash) ? location.hash : (history.state?.link ?? this.#link ?? "");
    history.replaceState({ link }, "");
    if (link === this.#link) return;
    this.#link = link;
    const own = drafts.lastShown() ?? { texts: {} };
    if (!link) return this.load(own);
    try {
      const { texts, doubt } = await readLink(link);
      if (link !== this.#link) return;
      this.load({ texts }, doubt || `This text is from a link.${drafts.listDrafts().length ? " Your own is under “Your drafts”." : ""}`);
    } catch (error) {
      this.load(own, element("strong", { textContent: `The link cannot be opened: ${error.message}. This is not its text.` }));
    }
  }

  /** Shows another text in place of this one, which stays among the drafts. */
  load(draft, notice = "") {
    this.#draft = draft;
    this.#answer = {};
    this.#isKernelNew = true;
    this.#unfolded.clear();
    this.set({ ...this.defaults, ...Object.fromEntries(Object.entries(draft.texts).filter(([name]) => name in this.defaults)) });
    this.part("why").open = Boolean(this.texts.error);
    this.showDrafts();
    this.say(notice);
    if (this.root.dataset.state === "live" || JSON.stringify(this.texts) !== JSON.stringify(this.defaults)) {
      for (const name of ["output", "arguments"]) this.part(name).replaceChildren(); // they are another kernel's
      this.editor.mark([]);
      this.editor.annotate([]);
      this.light(null);
      this.part("verdicts").replaceChildren(element("p", { textContent: this.root.dataset.state === "live" ? "Reading…" : LOADING }));
    }
    this.ask(0);
  }

  open(draft, notice) {
    if (this.isUnsaved && !confirm("Your text could not be saved in this browser. Replace it?")) return;
    const left = this.#draft.id && this.#draft.id !== draft.id ? "What you had is under “Your drafts”." : "";
    this.load(draft, notice ?? left);
    this.keep({ isEdit: false });
  }

  /** The arguments were the last kernel's, but the cards are the reader's. */
  openSource(source, notice) {
    const { device, compare, tilelang_version, error } = this.texts;
    this.open({ texts: { source, device, compare, tilelang_version, error } }, notice);
  }

  async openFile(file) {
    try {
      if (file.size > MAX_FILE_BYTES) throw new Error("it is larger than the limit of 256 KiB");
      const source = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
      this.openSource(source, `Opened ${file.name}.`);
    } catch (error) {
      this.say(`${file.name} was not opened: ${error instanceof TypeError ? "it is not UTF-8 text" : error.message}.`);
    }
  }

  discard() {
    if (!confirm("Discard this draft for good?")) return;
    drafts.discardDraft(this.#draft);
    this.open(drafts.listDrafts()[0] ?? { texts: {} }, "Discarded.");
  }

  set(texts) {
    this.texts = { ...this.texts, ...texts };
    for (const [name, text] of Object.entries(texts)) {
      if (name !== "source" && this.controls[name].value !== text) this.controls[name].value = text;
    }
    this.#isLoading = true;
    if ("source" in texts && texts.source !== this.editor.text) this.editor.text = texts.source;
    this.#isLoading = false;
  }

  // Pasting another kernel over this one, or undoing the opening of a draft, is no edit: it would overwrite this draft.
  takeText({ isWhole, isUndo }) {
    const source = this.editor.text;
    const isAnother = isWhole && (isUndo || drafts.nameOf(source) !== drafts.nameOf(this.texts.source));
    if (!isAnother || this.isUnsaved) return this.change({ source });
    const draft = drafts.listDrafts().find(({ texts }) => texts.source === source);
    if (draft) this.open(draft);
    else this.openSource(source);
  }

  fold(subject, details) {
    if (details.open) return this.#unfolded.delete(subject);
    this.#unfolded.add(subject);
    if (details.children.length === 1) this.ask(0, false); // a picture is drawn only when it is wanted
  }

  /** An edit by the reader. */
  change(texts) {
    this.set(texts);
    this.say();
    this.keep({ isEdit: true });
    this.ask(PAUSE_MS);
  }

  apply(texts) {
    if (this.root.getAttribute("aria-busy") === "true") return; // the button was made for an earlier text
    this.change(texts);
    this.say("source" in texts ? "Applied. Ctrl+Z in the editor undoes the edit." : "Applied to the arguments.");
    this.part("report").focus({ preventScroll: true }); // the button is about to go
  }

  // Saved at once, so that no reload is too soon. The address loses its link, which is no longer what is on show.
  keep({ isEdit }) {
    if (this.#link) history.replaceState({ link: (this.#link = "") }, "", location.pathname + location.search);
    const { id } = this.#draft;
    try {
      if (id ? isEdit : !["", ...this.examples].includes(this.texts.source)) this.#draft = drafts.saveDraft(this.#draft, this.texts);
      drafts.keepShown({ ...this.#draft, texts: this.texts });
      this.isUnsaved = false;
    } catch {
      this.isUnsaved = true;
      this.say(element("strong", { textContent: "This browser's storage is full or off, so your text is not being saved." }));
    }
    if (id !== this.#draft.id) this.showDrafts();
  }

  showDrafts() {
    const all = drafts.listDrafts();
    const options = all.map((draft) => new Option(drafts.describeDraft(draft), draft.id, false, draft.id === this.#draft.id));
    const isListed = all.some(({ id }) => id === this.#draft.id);
    this.part("drafts select").replaceChildren(...(isListed ? [] : [new Option(all.length ? `${all.length} kept` : "none yet", "")]), ...options);
    this.root.querySelector("[data-action=discard]").disabled = !isListed;
  }

  async copyLink() {
    let href;
    try {
      href = new URL(await writeLink(this.texts), location.href).href;
      await navigator.clipboard.writeText(href);
      this.say("Link copied. ", element("a", { href, textContent: "It holds your whole text." }));
    } catch (error) {
      if (!href) return this.say(`There is no link: ${error.message}.`);
      this.say("The browser refused to copy it. ", element("a", { href, textContent: "Copy this link yourself." }));
    }
  }

  // One request is in flight at a time, and an answer is shown only if nothing has changed since it was asked for.
  ask(delayMs, hurry = true) {
    this.#changes += 1;
    this.root.setAttribute("aria-busy", "true");
    this.#send(delayMs, hurry);
  }

  #send(delayMs, hurry) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(async () => {
      if (this.#isAsking) return;
      const asked = this.#changes;
      this.#isAsking = true;
      const answer = await this.python.ask({ texts: this.texts, unfolded: [...this.#unfolded], hurry }).catch((error) => ({ error }));
      this.#isAsking = false;
      if (asked !== this.#changes) return this.ask(PAUSE_MS);
      this.show(answer);
      if (answer.isPartial) this.#send(2 * PAUSE_MS, false);
    }, delayMs);
  }

  // The markup is built by tilemodel.core.markup, which escapes all text.
  show({ error, verdict = "", causes = "", marks = [], ...answer }) {
    this.root.setAttribute("aria-busy", "false");
    this.root.dataset.state = error && this.root.dataset.state !== "live" ? "failed" : "live";
    for (const [name, html] of Object.entries({ verdicts: verdict, causes })) this.part(name).innerHTML = html;
    this.part("output").inert = !("report" in answer); // it is that of the last text that could be read
    if ("report" in answer) this.showReport(answer.report);
    if (error) this.part("verdicts").append(element("p", { textContent: `Python failed (${error.message}). Your text is unharmed.` }));
    this.editor.mark(marks);
    if (answer.hints) this.editor.annotate(answer.hints);
    const lines = [...(answer.hints ?? []), ...marks].map(({ line }) => line);
    if (this.#isKernelNew && lines.length) this.editor.reveal(Math.min(...lines));
    this.#isKernelNew = false;
    this.light(this.#litLine);
    this.showDrafts();
    if ("report" in answer) this.#answer = answer;
    if (answer.functions) this.controls.function.replaceChildren(...answer.functions.map((name) => new Option(name, name, false, name === answer.function)));
    if ("arguments" in answer && document.activeElement !== this.controls.arguments) this.set({ arguments: answer.arguments });
    if (answer.controls) this.showArguments(answer.controls);
  }

  /** The reader keeps their place in it, and the focus. */
  showReport(html) {
    const output = this.part("output");
    const { subject } = document.activeElement.dataset;
    output.style.minHeight = `${output.offsetHeight}px`; // until its tables are stacked again
    output.innerHTML = html;
    requestAnimationFrame(() => (output.style.minHeight = ""));
    [...output.querySelectorAll("summary")].find((each) => subject && each.dataset.subject === subject)?.focus({ preventScroll: true });
  }

  // A field that has the focus is never replaced or rewritten.
  showArguments(controls) {
    const group = this.part("arguments");
    const names = controls.map(({ name }) => name);
    for (const label of [...group.children]) if (!names.includes(label.dataset.argument)) label.remove();
    controls.forEach(({ name, text, origin, caption }, index) => {
      const label = [...group.children].find((each) => each.dataset.argument === name) ?? this.argumentField(name);
      if (group.children[index] !== label && !label.contains(document.activeElement)) group.insertBefore(label, group.children[index]);
      const [, input, note] = label.children;
      if (input !== document.activeElement) input.value = text;
      input.style.width = `${Math.min(Math.max(text.length, 4), 24) + 2}ch`;
      [input.placeholder, label.dataset.origin, note.textContent] = [text, origin, caption];
    });
  }

  // A field adds its value to the line of arguments, where the last of a name counts. Python then tidies the line.
  argumentField(name) {
    const label = element("label");
    const input = element("input", { type: "text", spellcheck: false, autocapitalize: "off", ariaLabel: name });
    let others = "";
    input.addEventListener("focus", () => (others = `${this.#answer.pinned ?? ""} ${this.texts.arguments}`));
    input.addEventListener("blur", () => (input.value ||= input.placeholder));
    input.addEventListener("input", () => this.change({ arguments: `${others} ${name}=${JSON.stringify(input.value)}`.trim() }));
    label.dataset.argument = name;
    label.append(element("span", { textContent: name }), input, element("small"));
    return label;
  }

  /** Lights a line in the editor, with its rows and its box. The cursor also brings the first of them into view. */
  light(line, isCursor = false) {
    this.#litLine = line;
    this.editor.light(line);
    for (const each of this.root.querySelectorAll(".tm-linked")) each.classList.remove("tm-linked");
    const parts = this.root.querySelectorAll(`.tm-output [data-line="${line}"]`);
    for (const each of parts) each.classList.add("tm-linked");
    const pane = this.part("report");
    const row = [...parts].find((each) => each.localName !== "text");
    if (!isCursor || !row) return;
    const [place, frame] = [row, pane].map((each) => each.getBoundingClientRect());
    if (place.top < frame.top || place.bottom > frame.bottom) pane.scrollTop += place.top - frame.top - frame.height / 3;
  }
}

export async function start(python, Editor) {
  const playground = new Playground(document.querySelector(".tm-playground"), python, Editor);
  playground.listen();
  await playground.arrive();
}
