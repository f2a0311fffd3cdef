// The editor itself. It is most of the console's weight, so it is loaded when a page first needs it.
import { javascript } from "@codemirror/lang-javascript";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { EditorState } from "@codemirror/state";
import { highlightSpecialChars, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { EditorView, minimalSetup } from "codemirror";
import { HIDDEN } from "../../client/hidden.ts";
import type { Diagnostic } from "../../client/index.ts";

export interface Mounted {
  show(diagnostics: Diagnostic[]): void;
  /** For a change that came from elsewhere. It is not reported back. */
  setText(text: string): void;
  destroy(): void;
}

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: [tags.string, tags.number, tags.bool], color: "var(--accent-text)" },
  { tag: tags.comment, color: "var(--quiet)" },
  { tag: tags.typeName, color: "var(--warn)" },
]);

export function mount(parent: HTMLElement, doc: string, label: string, onChange?: (text: string) => void): Mounted {
  const extensions = [
    minimalSetup,
    lineNumbers(),
    lintGutter(),
    javascript({ typescript: true }),
    syntaxHighlighting(colours),
    EditorView.lineWrapping,
    highlightSpecialChars({ specialChars: HIDDEN }),
    EditorState.readOnly.of(!onChange),
    EditorView.cspNonce.of(document.querySelector("script")?.nonce ?? ""),
    EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    EditorView.updateListener.of(({ docChanged, state }) => docChanged && onChange?.(state.doc.toString())),
  ];
  const view = new EditorView({ parent, doc, extensions });
  return {
    destroy: () => view.destroy(),
    setText(text): void {
      // A new state has no history, so that undoing cannot take back someone else's change.
      if (!view.state.toText(text).eq(view.state.doc)) view.setState(EditorState.create({ doc: text, extensions }));
    },
    show(diagnostics): void {
      const { state } = view;
      const marks = diagnostics.map(({ line: n, column, message, hint }) => {
        const line = state.doc.line(Math.min(n, state.doc.lines));
        const from = Math.min(line.from + column - 1, line.to);
        return {
          from,
          to: state.wordAt(from)?.to ?? from,
          severity: "error" as const,
          message: hint ? `${message} ${hint}` : message,
        };
      });
      view.dispatch(setDiagnostics(state, marks));
    },
  };
}
