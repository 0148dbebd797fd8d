// Brings a page's explorers to life. The page arrives with disabled controls and the default picture; this script
// moves text between those controls and Python (worker.js), and holds no knowledge of any model.
(() => {
  "use strict";

  const script = document.currentScript;
  const LINK_DELAY_MS = 100; // browsers limit how often a page may rewrite its address
  const START_LIMIT_MS = 120_000;
  const STILL = "This is the default picture.";

  class Python {
    #worker = null;
    #waiting = new Map();
    #nextId = 0;

    ask(request) {
      this.#worker ??= this.#start();
      return new Promise((resolve, reject) => {
        this.#waiting.set(this.#nextId, { resolve, reject });
        this.#worker.postMessage({ id: this.#nextId++, request });
      });
    }

    #start() {
      const worker = new Worker(new URL(`worker.js?v=${script.dataset.package}`, script.src), { type: "module" });
      worker.onerror = () => this.#stop("its worker did not start");
      worker.onmessage = ({ data: { id, answer, cause, fatal } }) => {
        if (fatal) return this.#stop(cause);
        const { resolve, reject } = this.#waiting.get(id);
        this.#waiting.delete(id);
        return answer ? resolve(answer) : reject(new Error(cause));
      };
      return worker;
    }

    // The next request starts a fresh interpreter.
    #stop(cause) {
      this.#worker.terminate();
      this.#worker = null;
      for (const { reject } of this.#waiting.values()) reject(new Error(cause));
      this.#waiting.clear();
    }
  }

  // A slider's position is an index into its [text, caption] pairs.
  const sliderOptions = (slider) => JSON.parse(slider.dataset.options);

  function readControl(control) {
    if (control.type === "range") return sliderOptions(control)[control.value][0];
    if (control.type === "checkbox") return control.checked ? "True" : "False";
    return control.value;
  }

  function writeControl(control, text) {
    if (control.type === "range") control.value = sliderOptions(control).findIndex(([option]) => option === text);
    else if (control.type === "checkbox") control.checked = text === "True";
    else control.value = text;
    showCaption(control);
  }

  function showCaption(control) {
    if (control.type !== "range") return;
    const caption = sliderOptions(control)[control.value][1];
    control.setAttribute("aria-valuetext", caption);
    control.closest(".tm-knob").querySelector(".tm-caption").textContent = caption;
  }

  class Explorer {
    #moves = 0;
    #drawing = false;
    #linkTimer;

    constructor(root, python) {
      this.root = root;
      this.python = python;
      this.name = root.dataset.explorer;
      this.controls = [...root.querySelectorAll(".tm-knob [name]")];
      this.output = root.querySelector(".tm-output");
      this.status = root.querySelector(".tm-status");
      this.link = Object.assign(document.createElement("a"), { textContent: "Link to these settings" });
      this.spoken = Object.assign(document.createElement("span"), { className: "visually-hidden" });
    }

    report(state, ...message) {
      this.root.dataset.state = state;
      this.status.replaceChildren(...message);
    }

    async start() {
      this.report("loading", "Loading Python in the background; the knobs will come alive in a few seconds.");
      const slow = setTimeout(() => this.report("loading", `Python is taking too long to load. ${STILL}`), START_LIMIT_MS);
      try {
        // The first picture is drawn even without a link: it pays for the imports, so that the first move does not.
        if (!(await this.followLink())) await this.redraw();
      } catch (error) {
        return this.report("failed", `Python could not be loaded (${error.message}). ${STILL}`);
      } finally {
        clearTimeout(slow);
      }
      this.root.addEventListener("input", ({ target }) => {
        showCaption(target);
        this.redraw({ remember: true });
      });
      this.root.addEventListener("click", ({ target }) => {
        if (!target.dataset.preset) return;
        this.setKnobs(JSON.parse(target.dataset.preset));
        this.redraw({ remember: true });
      });
      window.addEventListener("hashchange", () => this.followLink());
      this.root.querySelector("fieldset").disabled = false;
    }

    setKnobs(texts) {
      for (const control of this.controls) writeControl(control, texts[control.name]);
    }

    // Whether the address said anything about this explorer.
    async followLink() {
      const { texts, notice } = await this.python.ask({ action: "follow", name: this.name, fragment: location.hash });
      if (!texts) return false;
      this.setKnobs(texts);
      await this.redraw();
      if (notice) this.report("live", notice);
      this.root.scrollIntoView();
      return true;
    }

    // One request is in flight at a time, and an answer is shown only if no knob has moved since it was asked for.
    // Until then the old picture is marked busy, which fades it out.
    async redraw({ remember = false } = {}) {
      this.#moves += 1;
      this.remember = remember;
      this.output.setAttribute("aria-busy", "true");
      if (this.#drawing) return;
      this.#drawing = true;
      let asked, answer;
      do {
        asked = this.#moves;
        const texts = Object.fromEntries(this.controls.map((control) => [control.name, readControl(control)]));
        answer = await this.python
          .ask({ action: "draw", name: this.name, texts, fragment: location.hash })
          .catch((error) => ({ error }));
      } while (asked !== this.#moves);
      this.#drawing = false;
      this.show(answer);
    }

    show({ html, fragment, error }) {
      this.output.setAttribute("aria-busy", "false");
      if (error) {
        this.output.replaceChildren();
        return this.report("live", `The model failed on these values (${error.message}). This is a bug in the book.`);
      }
      this.output.innerHTML = html; // built by tilemodel.core.markup, which escapes all text
      this.link.href = `#${fragment}`;
      // The status line is a live region, so a screen reader says the new verdict after each move.
      this.spoken.textContent = this.output.querySelector(".tm-verdict strong")?.textContent ?? "";
      if (!this.link.isConnected) this.report("live", this.link, this.spoken);
      clearTimeout(this.#linkTimer);
      if (this.remember) this.#linkTimer = setTimeout(() => history.replaceState(null, "", this.link.href), LINK_DELAY_MS);
    }
  }

  function obstacle() {
    if (!script.dataset.package) return "This copy of the book was built without npm, so it lacks Pyodide and the knobs are off.";
    if (location.protocol === "file:") return "The knobs need the book to be served over http: run “make serve”.";
    if (!window.Worker || !window.WebAssembly) return "The knobs need a browser with WebAssembly and Web Workers.";
    return null;
  }

  document.addEventListener("DOMContentLoaded", () => {
    const python = new Python();
    const cause = obstacle();
    for (const root of document.querySelectorAll(".tm-explorer")) {
      const explorer = new Explorer(root, python);
      if (cause) explorer.report("off", `${cause} ${STILL}`);
      else explorer.start();
    }
  });
})();
