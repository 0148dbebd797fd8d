// Starts what is live on a page: its explorers (explorers.js), its cells (cells.js) or the playground (playground.js).
// Where Python cannot run, it says why. This is not a module, because a page that is opened as a file may load none.
(() => {
  "use strict";

  // Each address carries a digest from this script's tag, so a cached file never outlives the pages it was built with.
  const script = document.currentScript;
  const load = (file, version = script.dataset.scripts) => import(new URL(`${file}?v=${version}`, script.src));
  const loadEditor = () => load("vendor/codemirror/editor.js", script.dataset.codemirror);
  const parsed = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

  /** One interpreter. Requests go, as JSON, to the function `answer` of `module`. */
  class Python {
    #worker = null;
    #waiting = new Map();
    #nextId = 0;

    constructor(module) {
      this.module = module;
    }

    ask(request) {
      this.start();
      return new Promise((resolve, reject) => {
        this.#waiting.set(this.#nextId, { resolve, reject });
        this.#worker.postMessage({ id: this.#nextId++, request });
      });
    }

    start() {
      if (this.#worker) return;
      const address = new URL(`worker.js?v=${script.dataset.pyodide}`, script.src);
      this.#worker = new Worker(address, { type: "module", name: this.module });
      this.#worker.onerror = () => this.stop(new Error("its worker did not start"));
      this.#worker.onmessage = ({ data: { id, answer, cause, fatal } }) => {
        if (fatal) return this.stop(new Error(cause));
        const { resolve, reject } = this.#waiting.get(id);
        this.#waiting.delete(id);
        return answer ? resolve(answer) : reject(new Error(cause));
      };
    }

    /** Ends the interpreter, and fails what it was asked with `error`. The next request starts a fresh one. */
    stop(error) {
      this.#worker?.terminate();
      this.#worker = null;
      for (const { reject } of this.#waiting.values()) reject(error);
      this.#waiting.clear();
    }
  }

  function checkObstacles() {
    if (!script.dataset.pyodide) throw new Error("This copy of the book was built without npm, so it lacks Pyodide.");
    if (location.protocol === "file:") throw new Error("Python needs the book to be served over http: run “make serve”.");
    if (!window.Worker || !window.WebAssembly) throw new Error("Python needs a browser with WebAssembly and Web Workers.");
  }

  async function startExplorers() {
    try {
      checkObstacles();
      const python = new Python("tilemodel.explorers.kit.browser");
      python.start(); // while the rest of the page loads
      const [{ start }] = await Promise.all([load("explorers.js"), parsed]);
      start(python);
    } catch (error) {
      await parsed;
      for (const root of document.querySelectorAll(".tm-explorer")) {
        root.dataset.state = "off";
        root.querySelector(".tm-status").textContent = `The knobs are off. ${error.message} This is the default picture.`;
      }
    }
  }

  // Cells have an interpreter of their own, so nothing that one does can stall or change an explorer.
  async function startCells() {
    try {
      checkObstacles();
      const [{ start }] = await Promise.all([load("cells.js"), parsed]);
      start(new Python("tilemodel.notebook.cells"), loadEditor);
    } catch (error) {
      await parsed;
      const textContent = `The cells cannot be edited here. ${error.message}`;
      const notice = Object.assign(document.createElement("p"), { className: "tm-cells-off", textContent });
      document.querySelector(".cell:has(> .cell_input)").before(notice);
    }
  }

  async function startPlayground() {
    const page = document.documentElement.classList;
    try {
      checkObstacles();
      page.add("tm-playing", "tm-starting"); // before the first paint, so the default kernel never stands in for a link's
      const python = new Python("tilemodel.explorers.playground");
      python.start();
      const [{ start }, { Editor }] = await Promise.all([load("playground.js"), loadEditor(), parsed]);
      await start(python, Editor);
    } catch (error) {
      await parsed;
      const root = document.querySelector(".tm-playground");
      root.dataset.state = "off";
      root.querySelector(".tm-status").textContent = `The playground is off. ${error.message} This is the default kernel.`;
    } finally {
      page.remove("tm-starting");
    }
  }

  if ("playground" in script.dataset) startPlayground();
  if ("explorers" in script.dataset) startExplorers();
  if ("cells" in script.dataset) startCells();
})();
