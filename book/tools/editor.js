// The book's Python editor. The build bundles this file with CodeMirror, as _static/vendor/codemirror/editor.js.
// Its colours are in book.css, and its tokens take Pygments' classes, so code looks the same in and out of it.
import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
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

/** A set of line decorations that follows edits, and the effect that replaces it. */
function lineLayer() {
  const replace = StateEffect.define();
  const field = StateField.define({
    create: () => Decoration.none,
    update: (old, { changes, effects }) => effects.findLast((each) => each.is(replace))?.value ?? old.map(changes),
    provide: (self) => EditorView.decorations.from(self),
  });
  return { replace, field };
}
const [hints, litLine] = [lineLayer(), lineLayer()];

/** Calls `onLine` with the line under the pointer, or with the one that the cursor is moved to and true. */
function lineWatcher(onLine) {
  const lineAt = (view, position) => view.state.doc.lineAt(position).number;
  return [
    EditorView.domEventObservers({ mouseover: ({ target }, view) => target.closest(".cm-line") && onLine(lineAt(view, view.posAtDOM(target)), false) }),
    EditorView.updateListener.of(({ view, state, selectionSet, docChanged }) => {
      if (selectionSet && !docChanged) onLine(lineAt(view, state.selection.main.head), view.hasFocus);
    }),
  ];
}

function describeChange({ transactions, changes }) {
  let keepsSome = false;
  changes.iterGaps(() => (keepsSome = true));
  return { isWhole: !keepsSome, isUndo: transactions.some((each) => each.isUserEvent("undo") || each.isUserEvent("redo")) };
}

export class Editor {
  /**
   * An editor at the end of `parent`. `label` names it for a screen reader, `onChange` is called after each change,
   * with whether it replaced the whole text and whether it is an undo or a redo. `onLine` is as in `lineWatcher`, and
   * `keys` maps a key such as "Shift-Enter" to a function. Lines are counted from 1 throughout.
   */
  constructor(parent, { text, label, onChange = () => {}, onLine, keys = {} }) {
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
      search({ top: true }), // the browser's own sees only the lines that are near the screen
      keymap.of([...ownKeys, ...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
      wayOut,
      hints.field,
      litLine.field,
      onLine ? lineWatcher(onLine) : [],
      EditorView.editorAttributes.of({ class: "tm-editor highlight mathjax_ignore" }),
      EditorView.contentAttributes.of({ "aria-label": label, "aria-description": "Escape, then Tab, leaves the editor." }),
      EditorView.updateListener.of((update) => update.docChanged && onChange(describeChange(update))),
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

  #decorate(layer, specs) {
    const decorations = specs.map(([line, spec]) => Decoration.line(spec).range(this.#line(line).from));
    this.view.dispatch({ effects: layer.replace.of(Decoration.set(decorations, true)) });
  }

  /** Puts each `{line, hint}` at the end of its line, in place of the earlier ones. */
  annotate(notes) {
    this.#decorate(hints, notes.map(({ line, hint }) => [line, { attributes: { "data-hint": hint } }]));
  }

  /** Gives one line, or with null none, the class `tm-lit-line`. */
  light(line) {
    this.#decorate(litLine, line ? [[line, { class: "tm-lit-line" }]] : []);
  }

  /** Scrolls a line into view. */
  reveal(line) {
    this.view.dispatch({ effects: EditorView.scrollIntoView(this.#line(line).from, { yMargin: 80 }) });
  }
}
