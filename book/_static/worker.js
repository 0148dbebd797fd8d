// Runs the book's own Python package off the main thread. It knows nothing of the models: requests and answers pass
// through as JSON, to the module that this worker is named after.

const folder = new URL("vendor/pyodide/", import.meta.url);
const versioned = (file) => new URL(file + self.location.search, folder).href;

async function download(file) {
  const response = await fetch(versioned(file));
  if (!response.ok) throw new Error(`${file}: HTTP ${response.status}`);
  return response.arrayBuffer();
}

// The first page keeps a copy of the interpreter's memory, and later pages start from that. A browser that refuses
// to store it starts Python from nothing each time.
const SNAPSHOT = versioned("snapshot");
const withStore = async (action) => action(await caches.open("tilemodel"));
const ignore = () => {};
const readSnapshot = () => withStore(async (store) => (await store.match(SNAPSHOT))?.arrayBuffer()).catch(ignore);
const dropSnapshots = () => withStore((store) => store.delete(SNAPSHOT, { ignoreSearch: true })).catch(ignore);
const keepSnapshot = (memory) => withStore((store) => store.put(SNAPSHOT, new Response(memory))).catch(ignore);

async function startInterpreter() {
  const [{ loadPyodide }, snapshot] = await Promise.all([import(versioned("pyodide.mjs")), readSnapshot()]);
  const options = { indexURL: folder.href, stdLibURL: versioned("python_stdlib.zip") };
  const restored = snapshot && (await loadPyodide({ ...options, _loadSnapshot: snapshot }).catch(ignore));
  if (restored) {
    restored.runPython("import random; random.seed()");
    return restored;
  }
  const [pyodide] = await Promise.all([loadPyodide({ ...options, _makeSnapshot: true }), dropSnapshots()]);
  keepSnapshot(pyodide.makeMemorySnapshot());
  return pyodide;
}

async function startPython() {
  const [pyodide, archive] = await Promise.all([startInterpreter(), download("tilemodel.zip")]);
  pyodide.unpackArchive(archive, "zip");
  pyodide.runPython("import gc; gc.set_threshold(100_000)"); // or collections would stall the imports, and many redraws
  return pyodide.pyimport(self.name);
}

// When one of these cannot be fetched, Pyodide logs that and waits for ever, or starts without it.
async function failIfMissing(file) {
  const response = await fetch(new URL(file, folder), { method: "HEAD" });
  if (!response.ok) throw new Error(`${file}: HTTP ${response.status}`);
  return new Promise(() => {});
}
const python = Promise.race([startPython(), ...["pyodide.asm.wasm", "python_stdlib.zip"].map(failIfMissing)]);

self.onmessage = async ({ data: { id, request } }) => {
  let module;
  try {
    module = await python;
    self.postMessage({ id, answer: JSON.parse(module.answer(JSON.stringify(request))) });
  } catch (error) {
    // The last line of a Python traceback is the one that names the cause.
    const cause = String(error.message ?? error).trim().split("\n").at(-1);
    self.postMessage({ id, cause, fatal: !module || Boolean(error.pyodide_fatal_error) });
  }
};
