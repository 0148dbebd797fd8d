// Runs the book's own Python package off the main thread, so that the page stays responsive while Python starts.
// It knows nothing of the models: requests and answers pass through as JSON (tilemodel/explorers/kit/browser.py).

const vendor = new URL("vendor/", import.meta.url);

async function fetchPackage() {
  // The address carries the archive's digest, so a cached copy never outlives the pages it was built with.
  const response = await fetch(new URL(`tilemodel.zip${self.location.search}`, vendor));
  if (!response.ok) throw new Error(`tilemodel.zip: HTTP ${response.status}`);
  return response.arrayBuffer();
}

async function startPython() {
  const { loadPyodide } = await import(new URL("pyodide/pyodide.mjs", vendor));
  const [pyodide, archive] = await Promise.all([
    loadPyodide({ indexURL: new URL("pyodide/", vendor).href }),
    fetchPackage(),
  ]);
  pyodide.unpackArchive(archive, "zip");
  return pyodide.pyimport("tilemodel.explorers.kit.browser");
}

// When its WebAssembly cannot be fetched, Pyodide logs that and waits for ever; the page has to be told.
const unfetchable = fetch(new URL("pyodide/pyodide.asm.wasm", vendor), { method: "HEAD" }).then((response) => {
  if (!response.ok) throw new Error(`pyodide.asm.wasm: HTTP ${response.status}`);
  return new Promise(() => {});
});
const python = Promise.race([startPython(), unfetchable]);

self.onmessage = async ({ data: { id, request } }) => {
  try {
    self.postMessage({ id, answer: JSON.parse((await python).answer(JSON.stringify(request))) });
  } catch (error) {
    // The last line of a Python traceback is the one that names the cause.
    const cause = String(error.message ?? error).trim().split("\n").at(-1);
    self.postMessage({ id, cause, fatal: Boolean(error.pyodide_fatal_error) });
  }
};
