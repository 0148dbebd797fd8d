// Runs the book's own Python package off the main thread. It knows nothing of the models: requests and answers pass
// through as JSON, to the module that this worker is named after.

const folder = new URL("vendor/pyodide/", import.meta.url);
const versioned = (file) => new URL(file + self.location.search, folder).href;

function fail(cause) {
  throw new Error(cause);
}

async function download(file, method = "GET") {
  const response = await fetch(versioned(file), { method });
  return response.ok ? response : fail(`${file}: HTTP ${response.status}`);
}

// The snapshot is too large for some browsers' own caches, as in a private window. Where it cannot be stored either,
// each page downloads it.
async function kept(file) {
  const [store, address] = [await self.caches?.open("tilemodel").catch(() => null), versioned(file)];
  const stored = await store?.match(address).catch(() => null);
  if (stored) return stored;
  const response = await download(file);
  const copy = response.clone();
  store?.delete(address, { ignoreSearch: true }).then(() => store.put(address, copy)).catch(() => {});
  return response;
}

const inflated = ({ body }) => new Response(body.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();

// Python starts from a snapshot of its memory (book/tools/snapshot.py), in which the package is imported.
async function startInterpreter() {
  const snapshot = kept("snapshot.bin").then(inflated);
  const emscripten = import(versioned("pyodide.asm.mjs"));
  const { loadPyodide } = await import(versioned("pyodide.mjs"));
  const pyodide = await loadPyodide({
    indexURL: folder.href,
    stdLibURL: "data:,",
    _loadSnapshot: snapshot,
    async createPyodideModule(settings) {
      const module = await (await emscripten).default({ ...settings, onAbort: fail });
      module.growMemory((await snapshot).byteLength); // Pyodide leaves room only for a bare interpreter's
      return module;
    },
  });
  // The standard library is fetched only if a reader's cell imports a module that the book does not.
  const library = pyodide.FS.readdir("/lib").find((name) => name.endsWith(".zip"));
  pyodide.FS.unlink(`/lib/${library}`);
  pyodide.FS.createLazyFile("/lib", library, versioned("python_stdlib.zip"), true, false);
  pyodide.pyimport("random").seed();
  return pyodide;
}

async function startPython() {
  const [pyodide, data] = await Promise.all([startInterpreter(), download("tilemodel.zip")]);
  pyodide.unpackArchive(await data.arrayBuffer(), "zip");
  return pyodide.pyimport(self.name);
}

// When its WebAssembly cannot be fetched, Pyodide logs that and waits for ever.
const failIfMissing = download("pyodide.asm.wasm", "HEAD").then(() => new Promise(() => {}));
const python = Promise.race([startPython(), failIfMissing]);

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
