// The book's Python editor. The build bundles this file with CodeMirror, as _static/vendor/codemirror/editor.js.
// Its colours are in book.css, and its tokens take Pygments' classes, so code looks the same in and out of it.
import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { highlightCode, tagHighlighter, tags } from "@lezer/highlight";

const pygments = tagHighlighter([
  { tag: [tags.keyword, tags.bool], class: "k" },
  { tag: tags.comment, class: "c1" },
  { tag: tags.string, class: "s2" },
  { tag: tags.number, class: "mi" },
  { tag: tags.operator, class: "o" },
  { tag: tags.meta, class: "nd" },
  { tag: [tags.function(tags.definition(tags.variableName)), tags.definition(tags.className)], class: "nf" },
]);

/** Nodes that show `code` highlighted, for use inside an element of class `highlight`. */
export function highlighted(code) {
  const nodes = [];
  const add = (textContent, className) => nodes.push(Object.assign(document.createElement("span"), { textContent, className }));
  highlightCode(code, pythonLanguage.parser.parse(code), pygments, add, () => nodes.push("\n"));
  return nodes;
}

// Tab indents only once the reader has typed or clicked. On arrival, and after Escape, it moves on through the page.
const UNTIL_THE_NEXT_KEY_MS = 1e9;
const wayOut = EditorView.domEventObservers({
  focus: (_, view) => view.setTabFocusMode(UNTIL_THE_NEXT_KEY_MS),
  keyup: ({ key }, view) => key === "Escape" && view.setTabFocusMode(UNTIL_THE_NEXT_KEY_MS),
  click: (_, view) => view.setTabFocusMode(false),
  keydown: (event) => event.stopPropagation(), // or "/" would open the site's search
});

const setLineAttributes = StateEffect.define();
const lineAttributes = StateField.define({
  create: () => Decoration.none,
  update: (old, { changes, effects }) => effects.findLast((each) => each.is(setLineAttributes))?.value ?? old.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

export class Editor {
  /**
   * An editor at the end of `parent`. `label` names it for a screen reader, `onChange` is called after each change,
   * and `keys` maps a key such as "Shift-Enter" to a function. Lines are counted from 1 throughout.
   */
  constructor(parent, { text, label, onChange = () => {}, keys = {} }) {
    const ownKeys = Object.entries(keys).map(([key, action]) => ({ key, run: () => (action(), true) }));
    const extensions = [
      pythonLanguage,
      syntaxHighlighting(pygments),
      lineNumbers(),
      history(),
      bracketMatching(),
      indentOnInput(),
      indentUnit.of("    "),
      EditorState.tabSize.of(4),
      keymap.of([...ownKeys, ...defaultKeymap, ...historyKeymap, indentWithTab]),
      wayOut,
      lineAttributes,
      EditorView.editorAttributes.of({ class: "tm-editor highlight mathjax_ignore" }),
      EditorView.contentAttributes.of({ "aria-label": label, "aria-description": "Escape, then Tab, leaves the editor." }),
      EditorView.updateListener.of(({ docChanged }) => docChanged && onChange()),
    ];
    this.view = new EditorView({ parent, doc: text, extensions });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  /** Replaces the whole text, as one step that can be undone. */
  set text(insert) {
    this.view.dispatch({ changes: { from: 0, to: this.view.state.doc.length, insert }, annotations: isolateHistory.of("full") });
  }

  #line(number) {
    const { doc } = this.view.state;
    return doc.line(Math.max(1, Math.min(number, doc.lines)));
  }

  /** Underlines each `{line, message, severity}`, in place of the earlier marks. A severity is "error", "warning" or "info". */
  mark(marks) {
    const diagnostics = marks.map(({ line, message, severity = "error" }) => {
      const { from, to, text } = this.#line(line);
      return { from: from + Math.max(0, text.search(/\S/)), to, message, severity };
    });
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  /** Gives each `{line, hint, className}` a hint at its end, a class, or both, in place of the earlier ones. */
  annotate(notes) {
    const decorations = notes.map(({ line, hint, className }) =>
      Decoration.line({ class: className, attributes: hint ? { "data-hint": hint } : {} }).range(this.#line(line).from),
    );
    this.view.dispatch({ effects: setLineAttributes.of(Decoration.set(decorations, true)) });
  }
}
