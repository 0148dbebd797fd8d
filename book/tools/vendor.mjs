// The steps of the build that need Node.js: `node vendor.mjs editor|python FOLDER`. vendor.py runs them.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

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

  // Bytecode belongs to one version of Python, so the browser's own Python has to write it.
  async python() {
    const { loadPyodide } = await import("pyodide");
    const pyodide = await loadPyodide();
    pyodide.mountNodeFS("/checkout", root);
    pyodide.mountNodeFS("/output", folder);
    pyodide.runPython(readFileSync(`${root}book/tools/bytecode.py`, "utf8"));
  },
};

await steps[step]().catch((error) => {
  console.error(error.message); // Node.js itself would print a megabyte of Pyodide's source
  process.exit(1);
});
