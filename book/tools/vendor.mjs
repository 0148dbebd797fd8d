// The steps of the build that need Node.js: `node vendor.mjs editor|python FOLDER`. vendor.py runs them.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

const root = fileURLToPath(new URL("../../", import.meta.url));
const [step, folder] = process.argv.slice(2);

const steps = {
  async editor() {
    const { build } = await import("esbuild");
    const options = { bundle: true, minify: true, format: "esm", metafile: true, absWorkingDir: root };
    const { metafile } = await build({ ...options, entryPoints: ["book/tools/editor.js"], outfile: `${folder}/editor.js` });
    const bundled = Object.keys(metafile.inputs).flatMap((path) => path.match(/(?<=node_modules\/)(?:@[^/]+\/)?[^/]+/) ?? []);
    const notice = (name) => `${name}\n\n${readFileSync(`${root}node_modules/${name}/LICENSE`, "utf8")}`;
    writeFileSync(`${folder}/LICENSE`, [...new Set(bundled)].sort().map(notice).join("\n\n"));
  },

  // The browser starts from this copy of the interpreter's memory. Hosts compress only types that they know.
  async python() {
    process.argv[1] = "python"; // or this script's path would be published, as sys.executable
    const { loadPyodide } = await import("pyodide");
    const pyodide = await loadPyodide({ _makeSnapshot: true });
    pyodide.mountNodeFS("/checkout", root);
    pyodide.mountNodeFS("/output", folder);
    pyodide.runPython(readFileSync(`${root}book/tools/snapshot.py`, "utf8"));
    writeFileSync(`${folder}/snapshot.bin`, gzipSync(pyodide.makeMemorySnapshot(), { level: 9 }));
  },
};

await steps[step]().catch((error) => {
  console.error(error.message); // Node.js itself would print a megabyte of Pyodide's source
  process.exit(1);
});
